// A host's CPUs, cores and NUMA nodes, and the memory of each.
#pragma once

#include "model/ids.hpp"

#include <cgplugin/cgplugin.h>

#include <map>
#include <optional>

namespace cgp {

struct Topology {
    // By CGP_TOPOLOGY_* and qualifier.
    using Values = std::map<std::pair<uint32_t, uint64_t>, uint64_t>;

    // Each online CPU is in one core of one node.
    struct Node {
        IdSet cpus;
        std::vector<IdSet> cores; // by their lowest thread
        Values values;
    };

    IdSet cpus;
    IdSet node_ids;
    std::map<uint32_t, Node> nodes;
    Values values;

    static Topology read(const char *sysroot);
    // These give nullptr for what the host does not have.
    const Node *node(int32_t id) const;
    const IdSet *core_of(uint32_t cpu) const;
    // Of a node, or of the host for CGP_NODE_ANY.
    std::optional<uint64_t> get(int32_t id, uint32_t key, uint64_t qualifier = 0) const;
    // As the firmware gives it, or else by the kernel's convention: 10 is local and 20 remote.
    uint64_t distance(uint32_t from, uint32_t to) const;
};

} // namespace cgp
