#include "node/free_resources.hpp"

#include "base/text.hpp"
#include "model/error.hpp"
#include "model/names.hpp"

#include <algorithm>

namespace cgp {
namespace {

std::vector<Unit> cpu_units(const Site &site, const Topology::Node &node, const IdSet &busy,
                            const IdSet &own) {
    std::vector<Unit> whole;
    std::vector<Unit> loose;
    for (const IdSet &core : node.cores) {
        const bool idle = (core & busy).empty();
        const IdSet usable = core & site.cpus;
        if (site.threads == CGP_THREADS_EACH) {
            for (const uint32_t thread : usable - busy)
                (idle ? whole : loose)
                    .push_back({CGP_RESOURCE_CPUS, IdSet({thread}), "", own.contains(thread)});
        } else if (const uint32_t lowest = *core.begin(); idle && usable.contains(lowest)) {
            whole.push_back({CGP_RESOURCE_CPUS,
                             site.threads == CGP_THREADS_CORE ? usable : IdSet({lowest}), "",
                             !(core & own).empty()});
        }
    }
    whole.insert(whole.end(), loose.begin(), loose.end());
    return whole;
}

void add_accelerators(const Site &site, const Holders &holders, const std::string &self,
                      FreeNodes &nodes) {
    IdSet with_cpus;
    for (const auto &[id, node] : site.topology.nodes)
        if (!node.cpus.empty())
            with_cpus.insert(id);
    for (const Accelerator &accelerator : site.accelerators.all) {
        bool own = false;
        bool busy = false;
        for (const auto &[name, holder] : holders) {
            if (!claims(holder, accelerator))
                continue;
            own = own || name == self;
            busy = busy || (name != self && holder.holds_accelerators());
        }
        // It counts where its jobs can run.
        const uint32_t home = nearest(site.topology, accelerator.node, with_cpus);
        for (FreeNode &free_node : nodes)
            if (free_node.id == home && !busy)
                free_node.units.push_back({accelerator.resource(), {}, accelerator.id, own});
    }
}

} // namespace

Site Site::from(const cgp_place_options &options, const Topology &topology,
                const Accelerators &accelerators) {
    if (options.threads > CGP_THREADS_CORE)
        throw invalid("the use of threads", std::to_string(options.threads), "is unknown",
                      "use a CGP_THREADS_* constant");
    if (options.order > CGP_ORDER_ID)
        throw invalid("the order of nodes", std::to_string(options.order), "is unknown",
                      "use a CGP_ORDER_* constant");
    Site site{.topology = topology,
              .accelerators = accelerators,
              .cpus = topology.cpus,
              .threads = options.threads,
              .order = options.order,
              .node_reserve_bytes = options.node_reserve_bytes,
              .all_mems = (options.flags & CGP_PLACE_ALL_MEMS) != 0};
    if (options.cpus != nullptr)
        site.cpus = site.cpus & IdSet::parse(options.cpus);
    if (options.excluded_cpus != nullptr)
        site.cpus = site.cpus - IdSet::parse(options.excluded_cpus);
    // The kernel refuses a node without memory in cpuset.mems.
    for (const uint32_t id : topology.node_ids)
        if (topology.get(static_cast<int32_t>(id), CGP_TOPOLOGY_MEMORY_BYTES).value_or(0) > 0)
            site.mems.insert(id);
    if (options.mems != nullptr)
        site.mems = site.mems & IdSet::parse(options.mems);
    return site;
}

uint64_t FreeNode::free(uint32_t resource) const {
    if (resource == CGP_RESOURCE_MEMORY_BYTES)
        return memory;
    return std::count_if(units.begin(), units.end(),
                         [&](const Unit &unit) { return unit.resource == resource; });
}

uint64_t FreeNode::own(uint32_t resource) const {
    return std::count_if(units.begin(), units.end(),
                         [&](const Unit &unit) { return unit.own && unit.resource == resource; });
}

FreeNodes free_nodes(const Site &site, const Holders &holders, const std::string &self) {
    IdSet busy;
    IdSet own;
    for (const auto &[name, holder] : holders) {
        if (name == self && !holder.placement.shared)
            own = holder.placement.cpus;
        else if (name != self && holder.holds_cpus())
            busy = busy | (holder.placement.cpus & site.topology.cpus);
    }
    FreeNodes nodes;
    for (const auto &[id, node] : site.topology.nodes) {
        FreeNode free_node{.id = id, .units = cpu_units(site, node, busy, own)};
        if (site.mems.contains(id))
            free_node.memory =
                minus(node.values.at({CGP_TOPOLOGY_MEMORY_BYTES, 0}), site.node_reserve_bytes);
        for (const auto &[name, holder] : holders) {
            const Placement &held = holder.placement;
            // A suspended job keeps its pages.
            if (name != self && held.memory.contains(id))
                free_node.memory = minus(free_node.memory, held.memory.at(id));
            if (name != self && holder.holds_cpus() && !(held.cpus & node.cpus).empty())
                ++free_node.holders;
        }
        nodes.push_back(std::move(free_node));
    }
    add_accelerators(site, holders, self, nodes);
    for (FreeNode &free_node : nodes)
        std::stable_sort(free_node.units.begin(), free_node.units.end(),
                         [](const Unit &a, const Unit &b) { return a.own && !b.own; });
    return nodes;
}

uint64_t free_in(const FreeNodes &nodes, int32_t node, uint32_t resource) {
    uint64_t sum = 0;
    for (const FreeNode &free_node : nodes)
        if (node == CGP_NODE_ANY || free_node.id == static_cast<uint32_t>(node))
            sum += free_node.free(resource);
    return sum;
}

bool claims(const Holder &holder, const Accelerator &accelerator) {
    // A GPU and its MIG instances exclude each other, should the mode change under a job.
    const auto overlaps = [&](const std::string &id) {
        return within(id, accelerator.id) || within(accelerator.id, id);
    };
    const auto opens = [&](const DeviceRule &rule) {
        return rule.same_devices(accelerator.devices.front());
    };
    const auto &ids =
        accelerator.resource() == CGP_RESOURCE_GPUS ? holder.placement.gpus : holder.placement.mics;
    return std::any_of(ids.begin(), ids.end(), overlaps) ||
           std::any_of(holder.devices.begin(), holder.devices.end(), opens);
}

uint32_t nearest(const Topology &topology, uint32_t from, const IdSet &nodes) {
    if (nodes.contains(from))
        return from;
    return *std::min_element(nodes.begin(), nodes.end(), [&](uint32_t a, uint32_t b) {
        return topology.distance(from, a) < topology.distance(from, b);
    });
}

} // namespace cgp
