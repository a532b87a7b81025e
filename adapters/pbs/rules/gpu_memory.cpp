#include "rules/gpu_memory.hpp"

#include "base/files.hpp"
#include "rules/plan.hpp"
#include "rules/words.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace pbs {
namespace {

// The firmware gives each GPU this many nodes in a row: its own, and one for each MIG instance.
constexpr int32_t nodes_per_gpu = 8;

// Negative if the GPU's memory is no NUMA node. Reading the file fails for a GPU that is lost.
int32_t first_node(const std::string &gpu) try {
    const auto node = number_after(cgp::read_file(gpu + "/numa_status").value_or(""), "Node:");
    return node ? static_cast<int32_t>(*node) : -1;
} catch (const cgp::Error &) {
    return -1;
}

template <class Item>
bool has(const std::vector<Item> &items, const Item &item) {
    return std::find(items.begin(), items.end(), item) != items.end();
}

} // namespace

std::map<std::string, std::vector<uint32_t>> read_driver_gpus(const Machine &machine,
                                                              const std::string &sysroot) {
    std::map<std::string, int32_t> first;
    std::set<int32_t> firsts;
    const std::string directory = sysroot + "/proc/driver/nvidia/gpus";
    for (const std::string &address : cgp::names_in(directory))
        firsts.insert(first[address] = first_node(fmt::format("{}/{}", directory, address)));

    const std::vector<int32_t> nodes = machine.nodes();
    std::map<std::string, std::vector<uint32_t>> gpus;
    for (const auto &[address, start] : first) {
        std::vector<uint32_t> &own = gpus[address];
        for (int32_t node = start; has(nodes, node) && node - start < nodes_per_gpu &&
                                   machine.value(CGP_TOPOLOGY_CPUS, node) == 0 &&
                                   (node == start || !firsts.contains(node));
             ++node)
            own.push_back(static_cast<uint32_t>(node));
    }
    return gpus;
}

bool is_gpu_memory(const Machine &machine, int32_t node) {
    return std::any_of(
        machine.driver_gpus.begin(), machine.driver_gpus.end(),
        [&](const auto &gpu) { return has(gpu.second, static_cast<uint32_t>(node)); });
}

std::string job_mems(const Config &config, const Machine &machine, const cgp_placement *placement) {
    const auto placed = adapter::array<uint32_t>(cgp_ids_parse, cgp_placement_mems(placement));
    std::set<uint32_t> mems(placed.begin(), placed.end());
    if (!config.cpuset.mem_fences || !assigns_gpus(config, machine))
        mems.insert(machine.gpu_mems.begin(), machine.gpu_mems.end());

    const std::vector<std::string> held = accelerator_ids(placement);
    const cgp_accelerators *all = machine.accelerators.get();
    for (size_t i = 0; all && i < cgp_accelerators_count(all); ++i) {
        const auto gpu = machine.driver_gpus.find(cgp_accelerators_address(all, i));
        if (gpu == machine.driver_gpus.end() ||
            !has(held, std::string(cgp_accelerators_id(all, i))))
            continue;
        for (const uint32_t node : gpu->second)
            if (has(machine.gpu_mems, node))
                mems.insert(node);
    }
    const std::vector<uint32_t> sorted(mems.begin(), mems.end());
    return adapter::text(cgp_ids_format, sorted.data(), sorted.size());
}

} // namespace pbs
