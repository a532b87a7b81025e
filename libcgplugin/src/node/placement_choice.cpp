#include "node/placement_choice.hpp"

#include "base/text.hpp"

#include <algorithm>
#include <array>

namespace cgp {
namespace {

constexpr std::array<uint32_t, 2> accelerator_resources{CGP_RESOURCE_GPUS, CGP_RESOURCE_MICS};

class Choice {
public:
    Choice(const Site &site, FreeNodes nodes, const Request &request)
        : site_(site), request_(request), nodes_(std::move(nodes)) {}

    Placement make() {
        // What must be on a node goes first, since the rest can go anywhere.
        for (FreeNode &free_node : nodes_)
            if (request_.nodes().contains(free_node.id))
                take_all(free_node, static_cast<int32_t>(free_node.id));
        sort_nodes();
        if (wanted(CGP_RESOURCE_CPUS) + wanted(CGP_RESOURCE_GPUS) + wanted(CGP_RESOURCE_MICS) > 0) {
            if (FreeNode *free_node = first_fit())
                take_all(*free_node, CGP_NODE_ANY);
            else
                pool();
        }
        if (!chosen_.empty())
            spread_memory();
        return finish();
    }

private:
    uint64_t wanted(uint32_t resource) const { return request_.get(CGP_NODE_ANY, resource); }

    // The most promising first: by the site's order, unless the holder is somewhere already.
    void sort_nodes() {
        const auto rank = [&](const FreeNode &free_node) {
            const auto free = static_cast<int64_t>(free_node.free(CGP_RESOURCE_CPUS));
            const std::array<int64_t, 4> by_order{-free, free,
                                                  static_cast<int64_t>(free_node.holders), 0};
            return std::tuple(-static_cast<int64_t>(free_node.own(CGP_RESOURCE_CPUS)),
                              !chosen_.contains(free_node.id), by_order.at(site_.order),
                              free_node.id);
        };
        std::sort(nodes_.begin(), nodes_.end(),
                  [&](const FreeNode &a, const FreeNode &b) { return rank(a) < rank(b); });
    }

    bool fits(const FreeNode &free_node) const {
        for (const uint32_t resource : accelerator_resources) {
            uint64_t own = 0;
            for (const FreeNode &each : nodes_)
                own += each.own(resource);
            // A running job cannot trade an accelerator for another.
            if (free_node.free(resource) < wanted(resource) ||
                free_node.own(resource) < std::min(own, wanted(resource)))
                return false;
        }
        return free_node.free(CGP_RESOURCE_CPUS) >= wanted(CGP_RESOURCE_CPUS);
    }

    // Failing a node with the memory too, one that at least keeps CPUs and accelerators together.
    FreeNode *first_fit() {
        for (const uint64_t memory : {wanted(CGP_RESOURCE_MEMORY_BYTES), uint64_t{0}})
            for (FreeNode &free_node : nodes_)
                if (free_node.memory >= memory && fits(free_node))
                    return &free_node;
        return nullptr;
    }

    // Returns how many there were to take.
    uint64_t take(FreeNode &free_node, uint32_t resource, uint64_t count) {
        uint64_t taken = 0;
        for (auto unit = free_node.units.begin(); unit != free_node.units.end() && taken < count;) {
            if (unit->resource != resource) {
                ++unit;
                continue;
            }
            if (resource == CGP_RESOURCE_CPUS)
                result_.cpus = result_.cpus | unit->cpus;
            else
                (resource == CGP_RESOURCE_GPUS ? result_.gpus : result_.mics).push_back(unit->id);
            chosen_.insert(free_node.id);
            unit = free_node.units.erase(unit);
            ++taken;
        }
        return taken;
    }

    void take_all(FreeNode &free_node, int32_t node) {
        for (const uint32_t resource : {CGP_RESOURCE_CPUS, CGP_RESOURCE_GPUS, CGP_RESOURCE_MICS})
            take(free_node, resource, request_.get(node, resource));
        chosen_.insert(free_node.id);
        if (node != CGP_NODE_ANY)
            charge(nearest(site_.topology, free_node.id, site_.mems),
                   request_.get(node, CGP_RESOURCE_MEMORY_BYTES));
    }

    // Returns how many it took from each node.
    std::map<uint32_t, uint64_t> pool_accelerators() {
        std::map<uint32_t, uint64_t> taken;
        for (const uint32_t resource : accelerator_resources) {
            uint64_t left = wanted(resource);
            const auto take_from = [&](FreeNode &free_node, uint64_t most) {
                const uint64_t count = take(free_node, resource, std::min(left, most));
                taken[free_node.id] += count;
                left -= count;
            };
            for (FreeNode &free_node : nodes_)
                take_from(free_node, free_node.own(resource));
            // From as few nodes as possible.
            while (left > 0)
                take_from(*std::max_element(nodes_.begin(), nodes_.end(),
                                            [&](const FreeNode &a, const FreeNode &b) {
                                                return a.free(resource) < b.free(resource);
                                            }),
                          left);
        }
        return taken;
    }

    void pool() {
        const uint64_t cpus = wanted(CGP_RESOURCE_CPUS);
        const uint64_t accelerators = wanted(CGP_RESOURCE_GPUS) + wanted(CGP_RESOURCE_MICS);
        auto near = pool_accelerators();
        uint64_t left = cpus;
        // Each accelerator gets its share of the CPUs nearby.
        for (FreeNode &free_node : nodes_)
            if (accelerators > 0)
                left -=
                    take(free_node, CGP_RESOURCE_CPUS, cpus * near[free_node.id] / accelerators);
        sort_nodes();
        for (FreeNode &free_node : nodes_)
            left -= take(free_node, CGP_RESOURCE_CPUS, left);
    }

    void charge(uint32_t node, uint64_t bytes) {
        for (FreeNode &free_node : nodes_)
            if (free_node.id == node)
                free_node.memory = minus(free_node.memory, bytes);
        if (bytes > 0)
            result_.memory[node] += bytes;
    }

    // Over the chosen nodes, then the nearest others. What none has room for may go anywhere.
    void spread_memory() {
        const auto rank = [&](const FreeNode &free_node) {
            return std::pair(!chosen_.contains(free_node.id),
                             site_.topology.distance(nearest(site_.topology, free_node.id, chosen_),
                                                     free_node.id));
        };
        std::stable_sort(nodes_.begin(), nodes_.end(),
                         [&](const FreeNode &a, const FreeNode &b) { return rank(a) < rank(b); });
        uint64_t left = wanted(CGP_RESOURCE_MEMORY_BYTES);
        for (const FreeNode &free_node : nodes_) {
            const uint64_t share = std::min(left, free_node.memory);
            charge(free_node.id, share);
            left -= share;
        }
        charge(nearest(site_.topology, nodes_.front().id, site_.mems), left);
        overflows_ = left > 0;
    }

    Placement finish() {
        result_.shared = result_.cpus.empty();
        if (result_.shared)
            result_.cpus = site_.cpus;
        for (const uint32_t node : chosen_)
            result_.mems.insert(nearest(site_.topology, node, site_.mems));
        for (const uint32_t node : site_.mems)
            // Memory without CPUs (HBM, CXL, a GPU's) is never chosen, so it is open to all.
            if (site_.all_mems || overflows_ || chosen_.empty() || result_.memory.contains(node) ||
                site_.topology.nodes.at(node).cpus.empty())
                result_.mems.insert(node);
        return std::move(result_);
    }

    const Site &site_;
    const Request &request_;
    FreeNodes nodes_;
    IdSet chosen_;
    bool overflows_ = false;
    Placement result_;
};

} // namespace

Placement choose(const Site &site, FreeNodes nodes, const Request &request) {
    return Choice(site, std::move(nodes), request).make();
}

} // namespace cgp
