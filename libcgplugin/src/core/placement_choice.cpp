#include "core/placement_choice.hpp"

#include "model/text.hpp"

#include <algorithm>
#include <array>

namespace cgp {
namespace {

constexpr std::array<uint32_t, 2> accelerator_resources{CGP_RESOURCE_GPUS, CGP_RESOURCE_MICS};

class Choice {
public:
    Choice(const Site &site, Rooms rooms, const Request &request)
        : site_(site), request_(request), rooms_(std::move(rooms)) {}

    Placement make() {
        // What must be on a node goes first, since the rest can go anywhere.
        for (Room &room : rooms_)
            if (request_.nodes().contains(room.node))
                take_all(room, static_cast<int32_t>(room.node));
        sort_rooms();
        if (wanted(CGP_RESOURCE_CPUS) + wanted(CGP_RESOURCE_GPUS) + wanted(CGP_RESOURCE_MICS) > 0) {
            if (Room *room = first_fit())
                take_all(*room, CGP_NODE_ANY);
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
    void sort_rooms() {
        const auto rank = [&](const Room &room) {
            const auto free = static_cast<int64_t>(room.free(CGP_RESOURCE_CPUS));
            const std::array<int64_t, 4> by_order{-free, free, static_cast<int64_t>(room.holders),
                                                  0};
            return std::tuple(-static_cast<int64_t>(room.own(CGP_RESOURCE_CPUS)),
                              !chosen_.contains(room.node), by_order.at(site_.order), room.node);
        };
        std::sort(rooms_.begin(), rooms_.end(),
                  [&](const Room &a, const Room &b) { return rank(a) < rank(b); });
    }

    bool fits(const Room &room) const {
        for (const uint32_t resource : accelerator_resources) {
            uint64_t own = 0;
            for (const Room &each : rooms_)
                own += each.own(resource);
            // A running job cannot trade an accelerator for another.
            if (room.free(resource) < wanted(resource) ||
                room.own(resource) < std::min(own, wanted(resource)))
                return false;
        }
        return room.free(CGP_RESOURCE_CPUS) >= wanted(CGP_RESOURCE_CPUS);
    }

    // Failing a node with the memory too, one that at least keeps CPUs and accelerators together.
    Room *first_fit() {
        for (const uint64_t memory : {wanted(CGP_RESOURCE_MEMORY_BYTES), uint64_t{0}})
            for (Room &room : rooms_)
                if (room.memory >= memory && fits(room))
                    return &room;
        return nullptr;
    }

    // Returns how many there were to take.
    uint64_t take(Room &room, uint32_t resource, uint64_t count) {
        uint64_t taken = 0;
        for (auto unit = room.units.begin(); unit != room.units.end() && taken < count;) {
            if (unit->resource != resource) {
                ++unit;
                continue;
            }
            if (resource == CGP_RESOURCE_CPUS)
                result_.cpus = result_.cpus | unit->cpus;
            else
                (resource == CGP_RESOURCE_GPUS ? result_.gpus : result_.mics).push_back(unit->id);
            chosen_.insert(room.node);
            unit = room.units.erase(unit);
            ++taken;
        }
        return taken;
    }

    void take_all(Room &room, int32_t part) {
        for (const uint32_t resource : {CGP_RESOURCE_CPUS, CGP_RESOURCE_GPUS, CGP_RESOURCE_MICS})
            take(room, resource, request_.get(part, resource));
        chosen_.insert(room.node);
        if (part != CGP_NODE_ANY)
            charge(nearest(site_.topology, room.node, site_.mems),
                   request_.get(part, CGP_RESOURCE_MEMORY_BYTES));
    }

    // Returns how many it took from each node.
    std::map<uint32_t, uint64_t> pool_accelerators() {
        std::map<uint32_t, uint64_t> taken;
        for (const uint32_t resource : accelerator_resources) {
            uint64_t left = wanted(resource);
            const auto take_from = [&](Room &room, uint64_t most) {
                const uint64_t count = take(room, resource, std::min(left, most));
                taken[room.node] += count;
                left -= count;
            };
            for (Room &room : rooms_)
                take_from(room, room.own(resource));
            // From as few nodes as possible.
            while (left > 0)
                take_from(*std::max_element(rooms_.begin(), rooms_.end(),
                                            [&](const Room &a, const Room &b) {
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
        for (Room &room : rooms_)
            if (accelerators > 0)
                left -= take(room, CGP_RESOURCE_CPUS, cpus * near[room.node] / accelerators);
        sort_rooms();
        for (Room &room : rooms_)
            left -= take(room, CGP_RESOURCE_CPUS, left);
    }

    void charge(uint32_t node, uint64_t bytes) {
        for (Room &room : rooms_)
            if (room.node == node)
                room.memory = minus(room.memory, bytes);
        if (bytes > 0)
            result_.memory[node] += bytes;
    }

    // Over the chosen nodes, then the nearest others. What none has room for may go anywhere.
    void spread_memory() {
        const auto rank = [&](const Room &room) {
            return std::pair(
                !chosen_.contains(room.node),
                site_.topology.distance(nearest(site_.topology, room.node, chosen_), room.node));
        };
        std::stable_sort(rooms_.begin(), rooms_.end(),
                         [&](const Room &a, const Room &b) { return rank(a) < rank(b); });
        uint64_t left = wanted(CGP_RESOURCE_MEMORY_BYTES);
        for (const Room &room : rooms_) {
            const uint64_t share = std::min(left, room.memory);
            charge(room.node, share);
            left -= share;
        }
        charge(nearest(site_.topology, rooms_.front().node, site_.mems), left);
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
    Rooms rooms_;
    IdSet chosen_;
    bool overflows_ = false;
    Placement result_;
};

} // namespace

Placement choose(const Site &site, Rooms rooms, const Request &request) {
    return Choice(site, std::move(rooms), request).make();
}

} // namespace cgp
