#include "group/destroy.hpp"

#include "group/accounting.hpp"
#include "group/counters.hpp"
#include "group/gpus.hpp"
#include "group/kill.hpp"
#include "group/members.hpp"
#include "group/verdict.hpp"
#include "hierarchy/removal.hpp"
#include "host/process.hpp"
#include "model/size.hpp"

#include <fmt/format.h>

namespace cgp {
namespace {

// Cache keeps a removed group alive in the kernel. In pieces, since one write has no deadline.
void reclaim(const Group &group, Deadline deadline) {
    const Group::Cgroup *cgroup = group.cgroup(CGP_CONTROLLER_MEMORY);
    if (cgroup == nullptr)
        return;
    const DirPtr dir = group.dir(*cgroup);
    const Memory &memory = cgroup->version().memory;
    constexpr uint64_t piece = 64 * MiB;
    for (uint64_t before = UINT64_MAX; !deadline.passed();) {
        const uint64_t charged = memory.charged(*dir);
        if (charged == 0 || charged >= before)
            return;
        before = charged;
        memory.reclaim(*dir, std::min(charged, piece), group.context().settings().masked);
    }
}

Error survivors_error(const Group &group, const std::vector<int32_t> &survivors) {
    return {CGP_E_TIMED_OUT,
            fmt::format("the group {} is still in use after SIGKILL, by {}", quote(group.name()),
                        survivors.empty() ? "processes that cannot be seen from here"
                                          : describe_processes(survivors)),
            Error::Detail{"a process in state D waits for a device or a file system: mend that, "
                          "then destroy the group again",
                          join(group.cgroups().back().hierarchy->dir->path(), group.name())}};
}

// Peaks that the kernel does not keep would otherwise lack what the processes hold at the end.
void sample_peaks(Group &group, uint32_t what) {
    try {
        sample(group, what, false);
    } catch (const Error &) {
        // It must not stop the kill, and the final sample reports it.
    }
}

// Kills what is in the group, after sampling the peaks of `what`. False if something survives.
bool empty_out(Group &group, uint32_t what, Deadline deadline) {
    if (!populated(group))
        return true;
    check_caller_outside(group);
    if (what != 0)
        sample_peaks(group, what);
    return kill_and_wait(group, deadline);
}

void measure(Group &group, uint32_t what, Outcome &outcome) {
    const auto of = [&](Group &measured) {
        if ((what & CGP_SAMPLE_GPU) != 0)
            refresh_gpus(measured);
        outcome.stats = sample(measured, what, false);
        outcome.verdict = verdict_of(measured, outcome.stats);
    };
    try {
        of(group);
    } catch (const Error &error) {
        // A destroy that failed midway has left it in some hierarchies only.
        const GroupPtr rest =
            error.gone() && group.exists()
                ? Group::find(group.shared_context(), group.name(), group.controllers())
                : nullptr;
        if (!rest)
            throw;
        of(*rest);
    }
}

// The usual end of a job, in one call: in a single hierarchy the kernel's refusal is the check.
bool remove_if_idle(const Group &group, Deadline deadline) {
    if (group.cgroups().size() > 1 || !parent_of(group.name()).empty())
        return false;
    const Lock::Held held(group.context().lock(), deadline);
    const Group::Cgroup &cgroup = group.cgroups().front();
    if (!group.owns_name(cgroup))
        throw group.gone();
    return remove_cgroup(*cgroup.hierarchy->dir, group.name());
}

// Does `work`, which takes the root's lock. Returns the error if that stays taken.
template <class Work>
std::optional<Error> unless_locked_out(Work work) {
    try {
        work();
        return std::nullopt;
    } catch (const Error &error) {
        if (error.code() != CGP_E_TIMED_OUT)
            throw;
        return error;
    }
}

} // namespace

bool remove_directories(const Group &group) {
    LostCounts lost(group);
    lost.kills.at_limit_below = lost.kills.count > 0 && killed_at_limit_inside(group);
    bool removed = true;
    for (const Group::Cgroup &cgroup : group.cgroups()) {
        // Removal goes by name, which a successor may have by now.
        const DirPtr dir = group.try_dir(cgroup);
        if (!dir || !dir->alive())
            continue;
        if (!remove_cgroup(*cgroup.hierarchy->dir, group.name())) {
            remove_descendants(*dir);
            if (!remove_cgroup(*cgroup.hierarchy->dir, group.name())) {
                removed = false;
                continue;
            }
        }
        lost.add_to_parent(group, cgroup);
    }
    return removed;
}

Outcome destroy(Group &group, const DestroyOptions &options) {
    group.check_may_be("destroyed");
    Deadline deadline = group.context().deadline(options.timeout_ms);
    Outcome outcome;
    bool removed = false;
    // Without a wait, since the lock's holder must not delay the kill.
    if (options.sample == 0 && !options.reclaim)
        unless_locked_out([&] { removed = remove_if_idle(group, Deadline(0)); });
    if (removed)
        return outcome;

    {
        const std::lock_guard one_thread(group.cache.mutex);
        group.cache.peaks.record_max_rss(options.max_rss);
    }
    bool empty = empty_out(group, options.sample, deadline);
    if (options.sample != 0)
        measure(group, options.sample, outcome);
    if (empty && options.reclaim)
        reclaim(group, deadline.at_most(1000));
    for (; empty; empty = empty_out(group, 0, deadline)) {
        // Not held while waiting: one stuck job must not stop others from starting.
        outcome.failure = unless_locked_out([&] {
            const Lock::Held held(group.context().lock(), deadline);
            removed = remove_directories(group);
        });
        outcome.locked_out = outcome.failure.has_value();
        if (removed || outcome.locked_out)
            return outcome;
        // A process that is exiting is no longer listed, but still pins its group.
        if (!deadline.pause())
            break;
    }
    outcome.survivors = pids_of(group);
    outcome.failure = survivors_error(group, outcome.survivors);
    return outcome;
}

void remove_empty(Group &group) {
    group.check_may_be("removed");
    const auto held = group.context().locked();
    if (remove_if_idle(group, group.context().deadline()))
        return;
    const bool has_children = !group.children().empty();
    for (Deadline deadline = group.context().deadline().at_most(1000);
         !has_children && !populated(group);) {
        if (remove_directories(group))
            return;
        if (!deadline.pause())
            break;
    }
    throw Error(CGP_E_BUSY,
                fmt::format("the group {} still has {}", quote(group.name()),
                            has_children ? "children" : "processes"),
                "leave it to its last user, or destroy it");
}

} // namespace cgp
