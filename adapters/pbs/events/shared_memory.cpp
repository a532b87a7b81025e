#include "events/shared_memory.hpp"

#include "common/proc.hpp"
#include "common/shared_memory.hpp"
#include "events/state.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace pbs {
namespace {

using adapter::size_text;

// As the scheduler counts it: requests only, and nothing for a suspended job.
uint64_t mem_of_other_jobs(const Event &event, cgp_ledger *ledger) {
    uint64_t sum = 0;
    Reply unheard;
    for (const std::string &job : adapter::array<std::string, char *>(cgp_ledger_names, ledger)) {
        const auto settings = job == event.job ? std::nullopt : load_settings(event, job, unheard);
        if (!settings || !settings->mem_requested)
            continue;
        const auto held = adapter::make_unless_gone<Placement>(cgp_ledger_get, ledger, job.c_str());
        if (held && cgp_placement_state(held.get()) != CGP_PLACEMENT_SUSPENDED)
            sum += settings->mem;
    }
    return sum;
}

// A job of the stock hook has no record that names its user, so its processes must tell.
bool has_another_job(const Event &event, const Tree &tree, uid_t user) {
    Reply unheard;
    for (const auto &job : tree.names())
        if (const auto settings = load_settings(event, job, unheard);
            settings && settings->user == event.user)
            return true;
    const auto pids = adapter::array<int32_t>(cgp_group_pids, tree.jobs(), 0U);
    return std::any_of(pids.begin(), pids.end(),
                       [&](int32_t pid) { return adapter::process_user(pid) == user; });
}

} // namespace

uint64_t leftover_bytes(const Tree &tree) {
    const auto stats = adapter::sample(tree.jobs(), CGP_SAMPLE_GROUPS);
    return adapter::statistic(stats.get(), CGP_STAT_MEMORY_LEFT_BYTES).value_or(0);
}

void require_room_beside_leftovers(const Event &event, const Tree &tree, cgp_ledger *ledger,
                                   const JobSettings &settings, uint64_t capacity) {
    const uint64_t left = leftover_bytes(tree);
    if (left == 0)
        return;
    // A job that may use all memory is promised none in particular.
    const uint64_t mem = settings.mem_requested || settings.mem < capacity ? settings.mem : 0;
    const uint64_t needed = mem_of_other_jobs(event, ledger) + mem;
    // The scheduler overcommits a host with jobs that request no mem, leftovers or not.
    if (needed + left <= capacity || (needed > capacity && left < mem))
        return;
    throw HeldByLeftovers(
        CGP_E_BUSY, fmt::format("ended jobs have left {} of shared memory, so a job of {} does not "
                                "fit: delete it (in /dev/shm, or with ipcrm), or set "
                                "cgroup.memory.remove_leftovers",
                                size_text(left), size_text(mem)));
}

void remove_leftovers(const Event &event, const Tree &tree, uid_t user, Reply &reply) {
    if (has_another_job(event, tree, user))
        return;
    if (const size_t count = adapter::remove_shared_memory(user); count > 0)
        reply.log(event.job, fmt::format("removed {} files and segments of shared memory of {}, "
                                         "whose last job on this host has ended",
                                         count, event.user));
}

} // namespace pbs
