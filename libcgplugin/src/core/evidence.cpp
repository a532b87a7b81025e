#include "core/evidence.hpp"

#include "core/limiting.hpp"
#include "model/names.hpp"
#include "sys/notes.hpp"
#include "v1/v1.hpp"

#include <algorithm>

namespace cgp {
namespace {

struct CounterFiles {
    uint32_t controller;
    const char *events;
    const char *local; // its presence means that `events` covers the subtree
    const char *key;
    const char *hit_key; // counted where the limit is
    const char *extra_note;
    const char *baseline_note;
};

constexpr std::array<CounterFiles, 2> counter_files{{
    {CGP_CONTROLLER_MEMORY, "memory.events", "memory.events.local", "oom_kill", "oom", "kills",
     "hits_above"},
    {CGP_CONTROLLER_PIDS, "pids.events", "pids.events.local", "max", "max", "refusals",
     "refusals_above"},
}};
constexpr std::array counters{Counter::oom_kills, Counter::refused_forks};

// The numbers in an `extra_note`.
enum Extra { extra_count, hit_below, hit_here, extra_size };

const CounterFiles &files_of(Counter counter) {
    return counter_files.at(static_cast<size_t>(counter));
}

// What happened in this very cgroup, on v2.
std::optional<uint64_t> local_field(const Dir &dir, const CounterFiles &files, const char *key) {
    const auto local = dir.read_field(files.local, key);
    return local ? local : dir.read_field(files.events, key);
}

uint64_t hits_at(const Dir &dir, const CounterFiles &files, bool v2) {
    return v2 ? local_field(dir, files, files.hit_key).value_or(0) : v1::limit_hits(dir);
}

std::optional<uint64_t> sum_subtree(const Dir &top, const CounterFiles &files, bool v2) {
    std::optional<uint64_t> total;
    top.walk([&](const Dir &dir, const std::string &) {
        const auto here = !v2 && files.controller == CGP_CONTROLLER_MEMORY
                              ? dir.read_field("memory.oom_control", files.key)
                              : local_field(dir, files, files.key);
        if (here)
            total = total.value_or(0) + *here +
                    read_numbers_note(dir, files.extra_note, extra_size)[extra_count];
    });
    return total;
}

void add_to_note(const Dir &dir, const CounterFiles &files, uint64_t more,
                 std::optional<Extra> flag) {
    std::vector<uint64_t> note = read_numbers_note(dir, files.extra_note, extra_size);
    note[extra_count] += more;
    if (flag)
        note[*flag] = 1;
    write_numbers_note(dir, files.extra_note, note);
}

// Calls `visit` for each ancestor whose limit has been hit since the group was made.
void each_hit_above(const Group &group, const Group::Part &part, const CounterFiles &files,
                    const std::function<void(const Dir &, const std::string &, uint64_t)> &visit) {
    const std::vector<uint64_t> baseline = read_numbers_note(*group.dir(part), files.baseline_note);
    size_t level = 0;
    each_ancestor(group, part, [&](const Dir &dir, const std::string &path) {
        const uint64_t before = level < baseline.size() ? baseline[level] : 0;
        if (const uint64_t hits = minus(hits_at(dir, files, part.v2()), before))
            visit(dir, path, hits);
        ++level;
    });
}

std::vector<Evidence::Hit> memory_hits(const Group &group, const Group::Part &part) {
    const CounterFiles &files = files_of(Counter::oom_kills);
    const DirPtr top = group.dir(part);
    const std::string top_path = group.cgroup_path(*part.tree);
    std::vector<Evidence::Hit> hits;
    const auto add = [&](uint32_t code, const Dir &dir, const std::string &path) {
        hits.push_back({code, path,
                        dir.read_limit(part.v2() ? "memory.max" : "memory.limit_in_bytes")
                            .value_or(CGP_UNLIMITED)});
    };
    const auto add_inside = [&](const std::function<bool(const Dir &)> &was_hit) {
        top->walk([&](const Dir &dir, const std::string &path) {
            const auto note = read_numbers_note(dir, files.extra_note, extra_size);
            // On v1 a limit is a suspect only if somebody died under it.
            if (note[hit_here] != 0 ||
                (was_hit(dir) && (part.v2() || sum_subtree(dir, files, false) > 0U)))
                add(path.empty() ? CGP_VERDICT_OOM_LIMIT : CGP_VERDICT_OOM_DESCENDANT, dir,
                    join(top_path, path));
            if (note[hit_below] != 0)
                hits.push_back({CGP_VERDICT_OOM_DESCENDANT});
        });
    };

    add_inside([&](const Dir &dir) { return hits_at(dir, files, part.v2()) > 0; });
    // The total remembers children that have been removed.
    if (hits.empty() && part.v2() && top->read_field(files.events, files.hit_key) > 0U)
        hits.push_back({CGP_VERDICT_OOM_DESCENDANT});
    each_hit_above(group, part, files, [&](const Dir &dir, const std::string &path, uint64_t) {
        add(CGP_VERDICT_OOM_ANCESTOR, dir, path);
    });
    // Recent kernels do not count v1's failures at the limit of memory plus swap.
    if (hits.empty() && !part.v2())
        add_inside(v1::reached_limit);
    if (hits.empty() && !part.v2())
        each_ancestor(group, part, [&](const Dir &dir, const std::string &path) {
            if (v1::limit_hits(dir) == 0 && v1::reached_limit(dir))
                add(CGP_VERDICT_OOM_ANCESTOR, dir, path);
        });
    return hits;
}

// The total of the topmost ancestor that keeps one. While it stands still, so does every count.
std::optional<uint64_t> topmost_total(Context &context, const Tree &tree,
                                      const CounterFiles &files) {
    // The mount itself has the file only in a cgroup namespace.
    const std::string_view from_mount = below(tree.path, tree.mount.root);
    for (const std::string_view top :
         {std::string_view(), from_mount.substr(0, from_mount.find('/'))})
        if (const auto total = field(
                context.read_often(join(join(tree.mount.point, top), files.events)), files.hit_key))
            return total;
    return std::nullopt;
}

void record_baseline(Group &parent, Group &child, Counter counter) {
    const CounterFiles &files = files_of(counter);
    const Group::Part &part = *child.part(files.controller);
    const bool summed = kernel_sums(child, counter);
    // Unless the kernel sums them, refusals are counted where the fork was, and need no baseline.
    if (counter == Counter::refused_forks && !summed)
        return;
    Group::Lineage &above = parent.lineages.at(static_cast<size_t>(counter));
    const auto stamp = summed ? topmost_total(child.context(), *part.tree, files) : std::nullopt;
    if (stamp == 0U)
        return;
    if (!stamp || stamp != above.stamp) {
        above = {};
        each_ancestor(child, part, [&](const Dir &dir, const std::string &) {
            above.counts.push_back(hits_at(dir, files, part.v2()));
        });
        above.stamp = stamp;
    }
    Group::Lineage &own = child.lineages.at(static_cast<size_t>(counter));
    own = above;
    own.counts.insert(own.counts.begin(), 0);
    if (std::any_of(above.counts.begin(), above.counts.end(),
                    [](uint64_t hits) { return hits > 0; }))
        write_numbers_note(*child.dir(part), files.baseline_note, above.counts);
}

} // namespace

bool kernel_sums(const Group &group, Counter counter) {
    const CounterFiles &files = files_of(counter);
    const Group::Part *part = group.part(files.controller);
    if (part == nullptr || !part->v2() || !group.context().may_use(CGP_FEATURE_LOCAL_EVENTS))
        return false;
    const Mount &mount = part->tree->mount;
    if (counter == Counter::oom_kills ? mount.local_memory_events : mount.local_pids_events)
        return false;
    // A property of the kernel, so it is asked until a group that has the controller answers.
    enum Known { unknown, no, yes };
    static std::array<std::atomic<Known>, 2> known{};
    std::atomic<Known> &answer = known.at(static_cast<size_t>(counter));
    if (answer == unknown) {
        const DirPtr dir = group.dir(*part);
        if (dir->has(files.local))
            answer = yes;
        else if (dir->has(files.events) && !dir->has(files.local))
            answer = no;
    }
    return answer == yes;
}

std::optional<uint64_t> count(const Group &group, Counter counter) {
    const CounterFiles &files = files_of(counter);
    const Group::Part *part = group.part(files.controller);
    if (part == nullptr)
        return std::nullopt;
    const DirPtr dir = group.dir(*part);
    return kernel_sums(group, counter) ? dir->read_field(files.events, files.key)
                                       : sum_subtree(*dir, files, part->v2());
}

Verdict verdict_of(const Group &group) {
    Evidence evidence;
    const auto kills = count(group, Counter::oom_kills);
    evidence.kills = kills.value_or(0);
    evidence.kills_uncounted = !kills;
    if (evidence.kills > 0) {
        const Group::Part &memory = group.need(CGP_CONTROLLER_MEMORY);
        evidence.hits = memory_hits(group, memory);
        evidence.inferred = !memory.v2();
        evidence.node_suspected = !memory.v2() && v1::node_may_have_killed(*group.dir(memory));
    }
    evidence.forks_refused = count(group, Counter::refused_forks).value_or(0);
    if (kernel_sums(group, Counter::refused_forks))
        each_hit_above(group, group.need(CGP_CONTROLLER_PIDS), files_of(Counter::refused_forks),
                       [&](const Dir &, const std::string &, uint64_t hits) {
                           evidence.forks_refused_above += hits;
                       });
    group.check_exists();
    return judge(evidence);
}

void record_baselines(Group &parent, Group &child, uint32_t fresh) {
    for (const Counter counter : counters)
        if (child.part(files_of(counter).controller & fresh) != nullptr)
            record_baseline(parent, child, counter);
}

void record_forced_kill(const Group &group) {
    add_to_note(*group.dir(group.need(CGP_CONTROLLER_MEMORY)), files_of(Counter::oom_kills), 1,
                hit_here);
}

Bequest::Bequest(const Group &group) : group_(group) {
    // The root's totals are not worth a walk at the end of every job.
    if (parent_of(group.name()).empty())
        return;
    for (const Counter counter : counters) {
        const Group::Part *part = group.part(files_of(counter).controller);
        if (part != nullptr && group.try_dir(*part) && !kernel_sums(group, counter))
            counts_.at(static_cast<size_t>(counter)) = count(group, counter).value_or(0);
    }
    if (counts_[0] > 0) {
        const auto hits = memory_hits(group, group.need(CGP_CONTROLLER_MEMORY));
        limit_hit_ = !hits.empty() && hits.front().code != CGP_VERDICT_OOM_ANCESTOR;
    }
}

void Bequest::hand_over(const Group::Part &part) const {
    for (const Counter counter : counters) {
        const uint64_t more = counts_.at(static_cast<size_t>(counter));
        const CounterFiles &files = files_of(counter);
        if (more == 0 || (part.tree->controllers & files.controller) == 0)
            continue;
        if (const DirPtr parent = part.tree->dir->find(std::string(parent_of(group_.name()))))
            add_to_note(*parent, files, more,
                        limit_hit_ && counter == Counter::oom_kills ? std::optional(hit_below)
                                                                    : std::nullopt);
    }
}

} // namespace cgp
