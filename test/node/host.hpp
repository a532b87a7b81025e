// node.h in few words. Calls that return no Result throw.
#pragma once

#include "machine.hpp"
#include "rig/system.hpp"
#include "rig/values.hpp"

namespace node {

using Names = std::vector<std::string>;
using adapter::Accelerators;
using adapter::Ledger;
using adapter::Placement;
using adapter::Topology;

struct Part {
    uint64_t cpus = 0;
    uint64_t memory = 0;
    uint64_t gpus = 0;
    uint64_t mics = 0;
    int32_t node = CGP_NODE_ANY;
};
using Parts = std::vector<Part>;

cgp_discovery_options discovery_of(const Folder &machine);
Accelerators discover(const Folder &machine);
Ledger open_ledger(const std::string &path, cgp_group *parent = nullptr);
Names accelerators_of(const Placement &placement);
// "CPUS / MEMS", then its accelerators.
std::string text_of(const Placement &placement);

// A machine with a ledger, which is in memory until a test opens another.
struct Host {
    explicit Host(const Folder &machine);

    // These give the placement as text.
    std::string place(const std::string &name, const Parts &parts) const;
    std::string resize(const std::string &name, const Parts &parts) const;
    std::string resume(const std::string &name) const;
    rig::Result try_place(const std::string &name, const Parts &parts) const;
    rig::Result try_resize(const std::string &name, const Parts &parts) const;
    rig::Result try_resume(const std::string &name) const;
    void suspend(const std::string &name, uint32_t flags = 0) const;
    rig::Result release(const std::string &name) const;
    Placement get(const std::string &name) const;
    Names names() const;
    uint64_t capacity(uint32_t resource, int32_t node = CGP_NODE_ANY) const;

    Topology topology;
    Accelerators accelerators;
    cgp_place_options rules;
    Ledger ledger;
};

} // namespace node
