#include "mcfloat/policy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <tuple>

namespace mcfloat {
namespace {

using Indices = std::vector<size_t>;

// The most slots that the node can have free while multicore jobs wait for it. The limits are held
// against this: a full node that has just joined shows no free slot yet, but it will.
int64_t exposure(const Node &node, int64_t job_width) {
    return std::max(node.free, std::min(job_width - 1, node.free + node.single_slots));
}

class Planner {
public:
    Planner(const Policy &policy, const Snapshot &snapshot, const Memory *previous)
        : policy_(policy), snapshot_(snapshot), nodes_(snapshot.candidates), previous_(previous),
          moved_(nodes_.size()) {}

    Plan run() {
        survey();
        shrink();
        if (snapshot_.waiting_jobs == 0)
            plan_.growth = "no multicore job waits";
        else if (!plan_.moves.empty())
            plan_.growth = "nodes are being returned";
        else
            grow();
        mend();
        return std::move(plan_);
    }

private:
    void move(size_t index, Move::To to, std::string reason) {
        moved_[index] = true;
        plan_.moves.push_back({index, to, std::move(reason)});
    }

    void survey() {
        Counts &counts = plan_.counts;
        Memory &memory = plan_.memory;
        memory.time = snapshot_.time;
        memory.last_demand =
            previous_ && snapshot_.waiting_jobs == 0 ? previous_->last_demand : snapshot_.time;
        for (size_t i = 0; i < nodes_.size(); ++i) {
            const Node &node = nodes_[i];
            if (node.offline)
                continue;
            ++counts.candidates;
            counts.slots += node.slots;
            if (!node.dedicated) {
                outside_.push_back(i);
                continue;
            }
            pool_.push_back(i);
            counts.draining_nodes += node.free > 0 ? 1 : 0;
            counts.draining_slots += node.free;
            if (node.free < policy_.job_width)
                continue;
            memory.too_few.push_back(node.name);
            if (previous_ &&
                std::binary_search(previous_->too_few.begin(), previous_->too_few.end(), node.name))
                underpopulated_.push_back(i);
            else
                room_ += node.free / policy_.job_width;
        }
        std::sort(memory.too_few.begin(), memory.too_few.end());
        counts.dedicated = std::ssize(pool_);
        counts.too_few = std::ssize(memory.too_few);
        counts.underpopulated = std::ssize(underpopulated_);
    }

    int64_t nodes_to_return() const {
        const int64_t count = std::ssize(underpopulated_);
        if (policy_.variant == Variant::pic)
            return count > policy_.pic_threshold ? count : 0;
        return std::min(count, std::max<int64_t>(1, count * policy_.nikhef_percent / 100));
    }

    void shrink() {
        if (!previous_)
            return;
        const auto emptiest_first = [&](size_t i) {
            return std::tuple(nodes_[i].multicore_jobs, -nodes_[i].free, i);
        };
        std::sort(underpopulated_.begin(), underpopulated_.end(),
                  [&](size_t a, size_t b) { return emptiest_first(a) < emptiest_first(b); });
        const int64_t count = nodes_to_return();
        for (int64_t i = 0; i < count; ++i)
            move(underpopulated_[static_cast<size_t>(i)], Move::To::single_core,
                 fmt::format("underpopulated; returning {} of {}", count, underpopulated_.size()));

        const int64_t quiet = snapshot_.time - plan_.memory.last_demand;
        const bool idle = policy_.idle_seconds > 0 && quiet >= policy_.idle_seconds;
        for (const size_t i : pool_) {
            if (moved_[i])
                continue;
            if (nodes_[i].slots < policy_.job_width)
                move(i, Move::To::single_core, "it has fewer slots than a job needs");
            else if (idle && nodes_[i].free > 0)
                move(i, Move::To::single_core,
                     fmt::format("no multicore job has waited for {} s", quiet));
        }
    }

    Indices soonest_first() const {
        // Among equals: the fewest slots that whole jobs cannot use, then the fewest left to drain.
        std::vector<std::tuple<double, int64_t, int64_t, size_t>> ranked;
        for (const size_t i : outside_) {
            const Node &node = nodes_[i];
            if (node.slots >= policy_.job_width)
                ranked.emplace_back(time_to_room(node, policy_.job_width),
                                    node.slots % policy_.job_width, node.single_slots, i);
        }
        std::sort(ranked.begin(), ranked.end());
        Indices order;
        for (const auto &entry : ranked)
            order.push_back(std::get<size_t>(entry));
        return order;
    }

    void grow() {
        const int64_t width = policy_.job_width;
        int64_t drain = 0;
        int64_t free = 0;
        for (const size_t i : pool_) {
            const int64_t slots = exposure(nodes_[i], width);
            drain += slots > 0 ? 1 : 0;
            free += slots;
        }
        // Room on underpopulated nodes is left out: the waiting jobs have passed it by.
        int64_t unserved = snapshot_.waiting_jobs - room_;
        plan_.growth = "no other candidate can hold a multicore job";
        for (const size_t i : soonest_first()) {
            if (unserved <= 0)
                break;
            if (drain >= policy_.maxdrain) {
                plan_.growth = fmt::format("MAXDRAIN is {}", policy_.maxdrain);
                break;
            }
            const Node &node = nodes_[i];
            const int64_t slots = exposure(node, width);
            if (free + slots > policy_.maxfree) {
                plan_.growth = fmt::format("MAXFREE is {}", policy_.maxfree);
                continue;
            }
            ++drain;
            free += slots;
            unserved -= std::max<int64_t>(1, node.free / width);
            move(i, Move::To::multicore,
                 fmt::format("multicore jobs wait; room is expected in {:.2f} job lifetimes",
                             time_to_room(node, width)));
        }
        if (unserved <= 0)
            plan_.growth = "there is room, or a new node, for each waiting job";
        plan_.stuck = pool_.empty() && plan_.moves.empty();
    }

    // A half-made addition is undone, not finished, so that mending cannot pass a limit.
    void mend() {
        for (size_t i = 0; i < nodes_.size(); ++i)
            if (nodes_[i].torn && !nodes_[i].offline && !moved_[i])
                move(i, nodes_[i].dedicated ? Move::To::multicore : Move::To::single_core,
                     "it was not wholly in either pool");
    }

    const Policy &policy_;
    const Snapshot &snapshot_;
    const std::vector<Node> &nodes_;
    const Memory *previous_;
    std::vector<bool> moved_;
    Indices pool_, outside_, underpopulated_;
    int64_t room_ = 0; // in jobs
    Plan plan_;
};

} // namespace

bool is_fresh(const Policy &policy, const Memory &memory, int64_t now) {
    return memory.time <= now && now - memory.time <= policy.state_max_age_seconds;
}

// With wall times unknown, every running job is taken as equally likely to end next. The first of
// n jobs then ends after 1/n of a lifetime, the next after 1/(n-1) more, and so on. One multicore
// job that ends makes room by itself, so each adds its own rate.
double time_to_room(const Node &node, int64_t job_width) {
    const int64_t missing = job_width - node.free;
    if (missing <= 0)
        return 0;
    auto rate = static_cast<double>(node.multicore_jobs);
    if (node.single_jobs > 0 && node.single_slots >= missing) {
        const int64_t endings =
            (missing * node.single_jobs + node.single_slots - 1) / node.single_slots;
        double time = 0;
        for (int64_t ended = 0; ended < endings; ++ended)
            time += 1 / static_cast<double>(node.single_jobs - ended);
        rate += 1 / time;
    }
    return rate > 0 ? 1 / rate : std::numeric_limits<double>::infinity();
}

Plan decide(const Policy &policy, const Snapshot &snapshot, const std::optional<Memory> &previous) {
    const bool usable = previous && is_fresh(policy, *previous, snapshot.time);
    return Planner(policy, snapshot, usable ? &*previous : nullptr).run();
}

} // namespace mcfloat
