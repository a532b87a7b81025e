// What is still free on each NUMA node. Pure.
#pragma once

#include "host/topology.hpp"
#include "node/accelerators/accelerators.hpp"
#include "node/placement_model.hpp"

namespace cgp {

// A host, and the site's rules for giving it out.
struct Site {
    const Topology &topology;
    const Accelerators &accelerators;
    IdSet cpus; // that may be given out
    IdSet mems; // likewise; each has memory
    uint32_t threads = CGP_THREADS_FIRST;
    uint32_t order = CGP_ORDER_MOST_FREE;
    uint64_t node_reserve_bytes = 0;
    bool all_mems = false;

    // Takes all but the topology and the accelerators from `options`.
    static Site from(const cgp_place_options &options, const Topology &topology,
                     const Accelerators &accelerators);
};

// One of what a request counts: a CPU or an accelerator.
struct Unit {
    uint32_t resource = 0;
    IdSet cpus;
    std::string id;
    bool own = false; // the holder that is being placed again has it already
};

// What is free on one NUMA node.
struct FreeNode {
    uint32_t id = 0;
    std::vector<Unit> units; // the best first
    uint64_t memory = 0;
    size_t holders = 0;

    uint64_t free(uint32_t resource) const;
    uint64_t own(uint32_t resource) const;
};

using FreeNodes = std::vector<FreeNode>;

// What `holders` leave, on each node. What the holder `self` has counts as free, and is marked as
// own.
FreeNodes free_nodes(const Site &site, const Holders &holders, const std::string &self);
// On one node, or on all for CGP_NODE_ANY.
uint64_t free_in(const FreeNodes &nodes, int32_t node, uint32_t resource);
// Whether its ids or its devices name this accelerator, whatever its state.
bool claims(const Holder &holder, const Accelerator &accelerator);
// Of `nodes`, which is not empty.
uint32_t nearest(const Topology &topology, uint32_t from, const IdSet &nodes);

} // namespace cgp
