#include "node/placement.hpp"

#include "model/error.hpp"
#include "node/placement_choice.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cgp {
namespace {

void check_node(const Site &site, int32_t node) {
    if (node != CGP_NODE_ANY && site.topology.node(node) == nullptr)
        throw invalid("the NUMA node", std::to_string(node), "does not exist",
                      fmt::format("name one of {}", site.topology.node_ids.str()));
}

// What the nodes lack, in words; "" if nothing. Counting is enough, since any units will do.
std::string shortage(const FreeNodes &nodes, const Request &request) {
    for (const auto &[key, amount] : request.amounts()) {
        const auto [node, resource] = key;
        const uint64_t wanted = node == CGP_NODE_ANY ? request.total(resource) : amount;
        const uint64_t free = free_in(nodes, node, resource);
        if (resource != CGP_RESOURCE_MEMORY_BYTES && wanted > free)
            return fmt::format("{}{}: it needs {}, and can have {}", resource_name(resource),
                               node == CGP_NODE_ANY ? "" : fmt::format(" on NUMA node {}", node),
                               wanted, free);
    }
    return "";
}

Error busy(const Holders &holders, const std::string &problem) {
    for (const auto &[name, holder] : holders)
        if (holder.state == Holder::State::stuck)
            return {CGP_E_BUSY, problem,
                    fmt::format("{} has ended, but keeps its share while its processes cannot be "
                                "killed: free them, or try again later",
                                quote(name))};
    return {CGP_E_BUSY, problem, "others hold the rest: try again when they have ended"};
}

// What an adopted group must have asked for.
Request inferred_request(const Site &site, const Holder &holder) {
    Request request;
    for (const uint32_t cpu : holder.placement.shared ? IdSet() : holder.placement.cpus) {
        const IdSet *core = site.topology.core_of(cpu);
        if (site.threads == CGP_THREADS_EACH || core == nullptr ||
            *(*core & holder.placement.cpus).begin() == cpu)
            request.add(CGP_NODE_ANY, CGP_RESOURCE_CPUS, 1);
    }
    request.add(CGP_NODE_ANY, CGP_RESOURCE_MEMORY_BYTES,
                holder.placement.amount(CGP_RESOURCE_MEMORY_BYTES));
    for (const Accelerator &accelerator : site.accelerators.all)
        if (claims(holder, accelerator))
            request.add(CGP_NODE_ANY, accelerator.resource(), 1);
    return request;
}

// Its processes have them open and their names in the environment, so no others will do.
void check_accelerators_are_back(const Site &site, const Holders &holders,
                                 const std::string &name) {
    for (const Accelerator &accelerator : site.accelerators.all) {
        if (!claims(holders.at(name), accelerator))
            continue;
        for (const auto &[other, holder] : holders)
            if (other != name && holder.holds_accelerators() && claims(holder, accelerator))
                throw busy(holders, fmt::format("{} cannot resume: {} holds its accelerator {}",
                                                quote(name), quote(other), accelerator.id));
    }
}

bool cpus_are_free(const Site &site, const Holders &holders, const std::string &name) {
    const Placement &old = holders.at(name).placement;
    IdSet free;
    for (const FreeNode &free_node : free_nodes(site, holders, name))
        for (const Unit &unit : free_node.units)
            if (unit.own)
                free = free | unit.cpus;
    return old.shared || free.includes(old.cpus);
}

// A suspended job's data stays on the accelerators that it lends, and it cannot resume without
// them.
Holders with_nothing_lent(Holders holders) {
    for (auto &[name, holder] : holders)
        if (holder.state == Holder::State::lending)
            holder.state = Holder::State::suspended;
    return holders;
}

} // namespace

Placement place(const Site &site, const Holders &holders, const std::string &name,
                const Request &request) {
    for (const uint32_t node : request.nodes())
        check_node(site, static_cast<int32_t>(node));
    if (site.cpus.empty() || site.mems.empty())
        throw Error(CGP_E_INVALID,
                    fmt::format("no {} is left to give out", site.cpus.empty() ? "CPU" : "memory"),
                    "allow more, or exclude less");

    FreeNodes nodes = free_nodes(site, holders, name);
    if (const std::string lacking = shortage(nodes, request); !lacking.empty()) {
        if (const std::string ever = shortage(free_nodes(site, {}, name), request); !ever.empty())
            throw Error(CGP_E_INVALID,
                        fmt::format("for {} this host has too few {}", quote(name), ever),
                        "ask for less, or use another host");
        throw busy(holders, fmt::format("{} finds too few free {}", quote(name), lacking));
    }
    if (!holders.contains(name))
        if (FreeNodes idle = free_nodes(site, with_nothing_lent(holders), name);
            shortage(idle, request).empty())
            nodes = std::move(idle);
    // A holder that shrinks stays on CPUs that it has.
    FreeNodes kept = nodes;
    for (FreeNode &free_node : kept)
        std::erase_if(free_node.units, [](const Unit &unit) {
            return unit.resource == CGP_RESOURCE_CPUS && !unit.own;
        });
    return choose(site, shortage(kept, request).empty() ? std::move(kept) : std::move(nodes),
                  request);
}

Placement place_again(const Site &site, const Holders &holders, const std::string &name) {
    const Holder &holder = holders.at(name);
    check_accelerators_are_back(site, holders, name);
    if (cpus_are_free(site, holders, name))
        return holder.placement;
    Placement moved =
        place(site, holders, name,
              holder.request.amounts().empty() ? inferred_request(site, holder) : holder.request);
    // Even if discovery has changed meanwhile.
    moved.gpus = holder.placement.gpus;
    moved.mics = holder.placement.mics;
    // Its pages stay where they are.
    moved.mems = moved.mems | (holder.placement.mems & site.mems);
    moved.memory = holder.placement.memory;
    return moved;
}

uint64_t capacity(const Site &site, int32_t node, uint32_t resource) {
    resource_name(resource);
    check_node(site, node);
    return free_in(free_nodes(site, {}, ""), node, resource);
}

} // namespace cgp
