#include "node/placement_model.hpp"

#include "model/error.hpp"

namespace cgp {

const char *resource_name(uint32_t resource) {
    switch (resource) {
    case CGP_RESOURCE_CPUS:
        return "CPUs";
    case CGP_RESOURCE_MEMORY_BYTES:
        return "bytes of memory";
    case CGP_RESOURCE_GPUS:
        return "GPUs";
    case CGP_RESOURCE_MICS:
        return "MICs";
    default:
        throw invalid("the resource", std::to_string(resource), "is unknown",
                      "use a CGP_RESOURCE_* constant");
    }
}

void Request::add(int32_t node, uint32_t resource, uint64_t amount) {
    const std::string name = resource_name(resource);
    if (node < CGP_NODE_ANY || node > static_cast<int32_t>(IdSet::largest))
        throw invalid("the node", std::to_string(node), "is not between 0 and 65535",
                      "name a NUMA node, or CGP_NODE_ANY");
    const bool memory = resource == CGP_RESOURCE_MEMORY_BYTES;
    if (amount > (memory ? uint64_t{INT64_MAX} : IdSet::largest + 1) - total(resource))
        throw invalid("the request for", std::to_string(amount), name + " is too large",
                      "ask for less than 8 EiB of memory, and at most 65536 of the rest");
    if (amount == 0)
        return;
    uint64_t &sum = totals_[resource];
    amounts_[{node, resource}] += amount;
    sum += amount;
}

uint64_t Request::get(int32_t node, uint32_t resource) const {
    const auto found = amounts_.find({node, resource});
    return found == amounts_.end() ? 0 : found->second;
}

uint64_t Request::total(uint32_t resource) const {
    const auto found = totals_.find(resource);
    return found == totals_.end() ? 0 : found->second;
}

IdSet Request::nodes() const {
    IdSet ids;
    for (const auto &[key, amount] : amounts_)
        if (key.first != CGP_NODE_ANY)
            ids.insert(static_cast<uint32_t>(key.first));
    return ids;
}

std::vector<std::string> Placement::accelerators() const {
    std::vector<std::string> ids = gpus;
    ids.insert(ids.end(), mics.begin(), mics.end());
    return ids;
}

uint64_t Placement::amount(uint32_t resource) const {
    uint64_t bytes = 0;
    switch (resource) {
    case CGP_RESOURCE_CPUS:
        return shared ? 0 : cpus.size();
    case CGP_RESOURCE_MEMORY_BYTES:
        for (const auto &[node, share] : memory)
            bytes += share;
        return bytes;
    case CGP_RESOURCE_GPUS:
        return gpus.size();
    case CGP_RESOURCE_MICS:
        return mics.size();
    default:
        return 0;
    }
}

} // namespace cgp
