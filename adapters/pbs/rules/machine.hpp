// The host's hardware, seen through the configuration: what there is to publish and to give out.
#pragma once

#include "common/handles.hpp"
#include "rules/config.hpp"

#include <map>

namespace pbs {

using adapter::Accelerators;
using adapter::Topology;

struct Machine {
    Topology topology;
    Accelerators accelerators; // null where none are managed
    std::string usable_cpus;   // of the jobs' parent group; empty: all
    std::string usable_mems;   // the same, without gpu_mems
    // The PCI addresses of the NVIDIA driver's GPUs, with the NUMA nodes that are a GPU's memory.
    std::map<std::string, std::vector<uint32_t>> driver_gpus;
    std::vector<uint32_t> gpu_mems; // those of them that have memory, and that jobs may use
    bool had_gpus = false;          // the hook has published ngpus here before
    bool had_mics = false;

    // 0 for a value that the kernel does not give.
    uint64_t value(uint32_t key, int32_t node = CGP_NODE_ANY) const;
    std::vector<int32_t> nodes() const;
    // MemTotal without GPUs' memory.
    uint64_t host_memory(int32_t node = CGP_NODE_ANY) const;
    // Sets usable_mems and gpu_mems from a list of NUMA nodes.
    void use_mems(const std::vector<uint32_t> &mems);
};

// Without accelerators: finding those is slow.
Machine read_machine(const std::string &sysroot = "");

// The CGP_ACCELERATOR_* that the hook assigns on this host.
uint32_t managed_kinds(const Config &config);
Accelerators discover_accelerators(const Config &config, const std::string &sysroot = "");
std::vector<std::string> discovery_warnings(const cgp_accelerators *accelerators);

// Whether ngpus and nmics are the hook's to publish and assign. Otherwise they are the site's, as
// on a host where the hook has never seen one.
bool assigns_gpus(const Config &config, const Machine &machine);
bool assigns_mics(const Config &config, const Machine &machine);

// It points into `config` and `machine`.
cgp_place_options place_options(const Config &config, const Machine &machine);

// Rounded down, as the kernel does with a limit.
uint64_t whole_pages(uint64_t bytes);

// What all jobs together may use, in bytes.
struct Capacity {
    uint64_t memory = 0;
    uint64_t swap = 0;
    uint64_t huge_pages = 0;
    uint64_t huge_page_size = 0; // the default one; 0 in a kernel without huge pages
};
Capacity host_capacity(const Config &config, const Machine &machine);

// One vnode's resources_available. Sizes are in bytes, and whole megabytes.
struct Vnode {
    std::string name;
    int32_t node = CGP_NODE_ANY;
    uint64_t ncpus = 0;
    uint64_t mem = 0;
    uint64_t vmem = 0;
    uint64_t hpmem = 0;
    std::optional<uint64_t> cgswap;
    std::optional<uint64_t> ngpus; // absent: someone else's to set
    std::optional<uint64_t> nmics;
};
// The natural vnode comes first.
std::vector<Vnode> published_vnodes(const Config &config, const Machine &machine,
                                    const std::string &host);
// Sets ngpus and nmics anew.
void count_accelerators(const Config &config, const Machine &machine, std::vector<Vnode> &vnodes);
// "node1: ncpus=4 mem=2894mb ..."
std::string describe(const Vnode &vnode);

} // namespace pbs
