#include "api/node_handles.hpp"

using namespace cgp;
using namespace cgp::api;

namespace {

const uint32_t *lend(const cgp_topology *topology, const IdSet *ids, size_t *count) {
    if (count != nullptr)
        *count = ids != nullptr ? ids->size() : 0;
    return ids != nullptr ? topology->arrays.find(ids)->second.data() : nullptr;
}

const Accelerators &set_at(const cgp_accelerators *handle) {
    return need(handle, "the set of accelerators").accelerators;
}

const Accelerator *one_at(const cgp_accelerators *handle, size_t index) {
    return item_at(handle != nullptr ? &handle->accelerators.all : nullptr, index);
}

// A group that the ledger has adopted is known only by its devices.
Accelerators::Ids held_by(const cgp_placement *placement, const Accelerators &set) {
    if (placement == nullptr)
        return {};
    Accelerators::Ids ids = placement->accelerators;
    for (const Accelerator &each : set.all)
        if (!placement->holder.devices.empty() && claims(placement->holder, each))
            ids.push_back(each.id);
    return ids;
}

} // namespace

IdArrays cgp::api::id_arrays_of(const Topology &topology) {
    IdArrays arrays;
    const auto add = [&](const IdSet &ids) { arrays.emplace(&ids, ids.ids()); };
    add(topology.node_ids);
    add(topology.cpus);
    for (const auto &[id, node] : topology.nodes) {
        add(node.cpus);
        for (const IdSet &core : node.cores)
            add(core);
    }
    return arrays;
}

int cgp_topology_read(const char *sysroot, cgp_topology **topology, cgp_error **error) {
    return produce(topology, error, [&] { return Topology::read(sysroot); });
}

void cgp_topology_free(cgp_topology *topology) {
    delete topology;
}

const uint32_t *cgp_topology_nodes(const cgp_topology *topology, size_t *count) {
    return lend(topology, topology != nullptr ? &topology->topology.node_ids : nullptr, count);
}

const uint32_t *cgp_topology_cpus(const cgp_topology *topology, int32_t node, size_t *count) {
    if (topology != nullptr && node == CGP_NODE_ANY)
        return lend(topology, &topology->topology.cpus, count);
    const Topology::Node *one = topology != nullptr ? topology->topology.node(node) : nullptr;
    return lend(topology, one != nullptr ? &one->cpus : nullptr, count);
}

const uint32_t *cgp_topology_siblings(const cgp_topology *topology, uint32_t cpu, size_t *count) {
    return lend(topology, topology != nullptr ? topology->topology.core_of(cpu) : nullptr, count);
}

int cgp_topology_get(const cgp_topology *topology, int32_t node, uint32_t key, uint64_t qualifier,
                     uint64_t *value) {
    if (topology == nullptr || value == nullptr)
        return CGP_E_INVALID;
    const auto found = topology->topology.get(node, key, qualifier);
    if (!found)
        return CGP_E_ABSENT;
    *value = *found;
    return CGP_OK;
}

int cgp_accelerators_discover(const cgp_discovery_options *options, cgp_accelerators **accelerators,
                              cgp_error **error) {
    return produce(accelerators, error, [&] {
        const auto given = read_options(options);
        known_bits(given.kinds, CGP_ACCELERATOR_MIC, "the kinds");
        if (given.reserved != 0)
            throw invalid("the reserved field", std::to_string(given.reserved), "is not 0",
                          "zero the options first");
        return Accelerators::discover(given);
    });
}

int cgp_accelerators_save(const cgp_accelerators *accelerators, const char *path,
                          cgp_error **error) {
    return guard(error, [&] { set_at(accelerators).save(need_text(path, "the path")); });
}

int cgp_accelerators_load(const char *path, cgp_accelerators **accelerators, cgp_error **error) {
    return produce(accelerators, error,
                   [&] { return Accelerators::load(need_text(path, "the path")); });
}

void cgp_accelerators_free(cgp_accelerators *accelerators) {
    delete accelerators;
}

size_t cgp_accelerators_count(const cgp_accelerators *accelerators) {
    return accelerators != nullptr ? accelerators->accelerators.all.size() : 0;
}

uint32_t cgp_accelerators_kind(const cgp_accelerators *accelerators, size_t index) {
    const Accelerator *one = one_at(accelerators, index);
    return one != nullptr ? one->kind : 0;
}

int32_t cgp_accelerators_node(const cgp_accelerators *accelerators, size_t index) {
    const Accelerator *one = one_at(accelerators, index);
    return one != nullptr ? static_cast<int32_t>(one->node) : CGP_NODE_ANY;
}

const char *cgp_accelerators_id(const cgp_accelerators *accelerators, size_t index) {
    const Accelerator *one = one_at(accelerators, index);
    return one != nullptr ? one->id.c_str() : nullptr;
}

const char *cgp_accelerators_address(const cgp_accelerators *accelerators, size_t index) {
    const Accelerator *one = one_at(accelerators, index);
    return one != nullptr ? one->address.c_str() : nullptr;
}

const char *cgp_accelerators_warning(const cgp_accelerators *accelerators, size_t index) {
    return text_at(accelerators != nullptr ? &accelerators->accelerators.warnings : nullptr, index);
}

int cgp_accelerators_confine(const cgp_accelerators *accelerators, const cgp_placement *placement,
                             cgp_devices *devices, cgp_error **error) {
    return guard(error, [&] {
        const Accelerators &set = set_at(accelerators);
        set.confine(held_by(placement, set), need(devices, "the policy").request.policy);
    });
}

int cgp_accelerators_environment(const cgp_accelerators *accelerators,
                                 const cgp_placement *placement, uint32_t flags, char ***variables,
                                 size_t *count, cgp_error **error) {
    return guard(error, [&] {
        const Accelerators &set = set_at(accelerators);
        const bool confined = known_bits(flags, CGP_ENVIRONMENT_UNCONFINED, "the flags") == 0;
        export_list(set.environment(held_by(placement, set), confined), variables, count);
    });
}
