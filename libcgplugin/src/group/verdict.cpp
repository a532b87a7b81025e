#include "group/verdict.hpp"

#include "group/accounting.hpp"
#include "group/counters.hpp"
#include "group/leftovers.hpp"
#include "group/limits.hpp"
#include "group/starvation.hpp"
#include "host/topology.hpp"

#include <algorithm>

namespace cgp {
namespace {

// The memory limits that may be behind a group's OOM kills, the likeliest first.
class MemoryHits {
public:
    explicit MemoryHits(const Group &group)
        : group_(group), cgroup_(group.need(CGP_CONTROLLER_MEMORY)), version_(cgroup_.version()),
          top_(group.dir(cgroup_)) {}

    std::vector<Evidence::Hit> find() {
        const EventCounter &kills = version_.oom_kills;
        const OomKiller &killer = version_.oom_killer;
        add_inside([&](const Dir &dir) { return kills.limit_hits(dir) > 0; });
        // The kernel's total remembers children that have been removed.
        if (hits_.empty() && kills.total_limit_hits(top_->path(), nullptr) > 0U)
            hits_.push_back({CGP_VERDICT_OOM_DESCENDANT});
        each_hit_above(group_, Counter::oom_kills,
                       [&](const Dir &dir, const std::string &path, uint64_t) {
                           add(CGP_VERDICT_OOM_ANCESTOR, dir, path);
                       });
        if (hits_.empty())
            add_inside([&](const Dir &dir) { return killer.peak_reached_limit(dir); });
        if (hits_.empty())
            group_.each_ancestor(cgroup_, [&](const Dir &dir, const std::string &path) {
                if (killer.peak_reached_limit(dir) && kills.limit_hits(dir) == 0)
                    add(CGP_VERDICT_OOM_ANCESTOR, dir, path);
            });
        return std::move(hits_);
    }

private:
    void add(uint32_t code, const Dir &dir, const std::string &path) {
        hits_.push_back({code, path, version_.memory.limit(dir)});
        if (code == CGP_VERDICT_OOM_ANCESTOR)
            hits_.back().left_by_others = minus(left_shared_memory(dir, version_).value_or(0),
                                                left_shared_memory(*top_, version_).value_or(0));
    }

    void add_inside(const std::function<bool(const Dir &)> &was_hit) {
        top_->walk([&](const Dir &dir, const std::string &path) {
            const RecordedKills recorded = recorded_kills(dir);
            // Where any reclaim counts as a hit, a limit is a suspect only if somebody died under
            // it.
            if (recorded.at_own_limit ||
                (was_hit(dir) &&
                 (version_.oom_killer.counts_oom_events() || kills_below(dir, version_) > 0)))
                add(path.empty() ? CGP_VERDICT_OOM_LIMIT : CGP_VERDICT_OOM_DESCENDANT, dir,
                    join(group_.path(cgroup_), path));
            if (recorded.at_limit_below)
                hits_.push_back({CGP_VERDICT_OOM_DESCENDANT});
        });
    }

    const Group &group_;
    const Group::Cgroup &cgroup_;
    const Version &version_;
    DirPtr top_;
    std::vector<Evidence::Hit> hits_;
};

Evidence::AllowedMemory allowed_memory(Group &group) try {
    const Topology host = Topology::read(nullptr);
    const Group::Cgroup *cpuset = group.cgroup(CGP_CONTROLLER_CPUSET);
    const Limits limits =
        cpuset != nullptr ? read_limits(group, true, limit_keys({CGP_LIMIT_MEMS})) : Limits();
    const Limits::Entry *mems = limits.find(CGP_LIMIT_MEMS);
    const IdSet allowed = IdSet::parse(mems != nullptr ? mems->list : "");
    const Stats stats = sample(group, CGP_SAMPLE_MEMORY, false);
    Evidence::AllowedMemory usable{.smallest_node = UINT64_MAX,
                                   .held = stats.get(CGP_STAT_MEMORY_OWN_PEAK_BYTES).value_or(0),
                                   .held_quality = stats.quality(CGP_STAT_MEMORY_OWN_PEAK_BYTES)};
    size_t usable_nodes = 0;
    for (const uint32_t id : host.node_ids) {
        const uint64_t bytes =
            host.get(static_cast<int32_t>(id), CGP_TOPOLOGY_MEMORY_BYTES).value_or(0);
        if (bytes == 0)
            continue;
        if (!allowed.empty() && !allowed.contains(id)) {
            usable.nodes = allowed.str();
            continue;
        }
        ++usable_nodes;
        usable.bytes += bytes;
        usable.smallest_node = std::min(usable.smallest_node, bytes);
    }
    if (usable_nodes < 2)
        usable.smallest_node = 0;
    return usable;
} catch (const Error &) {
    // As in a container that hides /sys. The verdict is only less sharp.
    return {};
}

} // namespace

Verdict verdict_of(Group &group, const Stats &known) {
    Evidence evidence;
    auto kills = known.get(CGP_STAT_OOM_KILLS);
    if (!kills)
        kills = processes_killed(group);
    evidence.kills = kills.value_or(0);
    evidence.kills_uncounted = !kills;
    if (evidence.kills > 0) {
        const Group::Cgroup &memory = group.need(CGP_CONTROLLER_MEMORY);
        const OomKiller &killer = memory.version().oom_killer;
        evidence.hits = MemoryHits(group).find();
        if (evidence.hits.empty())
            evidence.usable = allowed_memory(group);
        evidence.inferred = !killer.counts_oom_events();
        evidence.node_suspected = killer.global_oom_possible(*group.dir(memory));
    }
    if (evidence.kills == 0)
        evidence.starvation = find_starvation(group, known);
    const auto refused = known.get(CGP_STAT_FORKS_REFUSED);
    const auto counted = refused ? std::nullopt : count(group, Counter::refused_forks);
    evidence.forks_refused = refused.value_or(counted.value_or(0));
    if (kernel_has_total(group, Counter::refused_forks))
        each_hit_above(group, Counter::refused_forks,
                       [&](const Dir &, const std::string &, uint64_t hits) {
                           evidence.forks_refused_above += hits;
                       });
    // A removed group would seem to have no evidence. A count that was just read rules that out.
    if (!counted)
        group.check_exists();
    return judge(evidence);
}

bool killed_at_limit_inside(const Group &group) {
    const auto hits = MemoryHits(group).find();
    return !hits.empty() && hits.front().code != CGP_VERDICT_OOM_ANCESTOR;
}

} // namespace cgp
