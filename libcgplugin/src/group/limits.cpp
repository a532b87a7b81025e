#include "group/limits.hpp"

#include "group/accounting.hpp"
#include "group/counters.hpp"
#include "group/create.hpp"
#include "group/freezer.hpp"
#include "group/members.hpp"
#include "host/process.hpp"
#include "model/controllers.hpp"
#include "model/size.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <unistd.h>

namespace cgp {
namespace {

// Refuses a limit below the memory that cannot be reclaimed. v2 would swap or kill to meet it.
void check_job_fits(Group &group, const Limits &limits) {
    const uint64_t limit = limits.get(CGP_LIMIT_MEMORY_MAX_BYTES).value_or(CGP_UNLIMITED);
    if (limit == CGP_UNLIMITED)
        return;
    const Sample now = sample(group, CGP_SAMPLE_MEMORY, false);
    const uint64_t own = now.get(CGP_STAT_MEMORY_OWN_BYTES).value_or(0) + now.charged_hugetlb;
    if (own > limit)
        throw Error(CGP_E_BUSY,
                    fmt::format("the group {} holds {}, more than the new memory limit of {}",
                                quote(group.name()), format_size(own), format_size(limit)),
                    {.advice = "choose a higher limit, or force the change and let it swap or kill",
                     .value = std::to_string(limit)});
}

// v1 answers EBUSY to a limit below the usage, where v2 kills. This does as v2 does. False if
// nobody is left to kill.
bool kill_largest(Group &group, Deadline deadline) {
    std::pair<uint64_t, int32_t> largest{0, 0};
    for (const int32_t pid : pids_of(group))
        if (const auto process = read_process(pid); process && pid != ::getpid())
            largest = std::max(largest, {process->resident_pages, pid});
    const auto [pages, victim] = largest;
    if (pages == 0 || deadline.passed() || ::kill(victim, SIGKILL) != 0)
        return false;
    record_kills(group, {.count = 1, .at_own_limit = true});
    // Its memory is free only once it has finished exiting.
    while (read_process(victim).value_or(Process{.state = 'Z'}).state != 'Z')
        if (!deadline.pause_for_exit(victim))
            return false;
    return true;
}

bool all_lifted(const Limits &limits, uint32_t controller) {
    return std::all_of(limits.entries().begin(), limits.entries().end(), [&](const auto &entry) {
        return limit_row(entry.key).controller != controller || entry.value == CGP_UNLIMITED;
    });
}

// Null if the limits of this controller are to be passed over.
const Group::Cgroup *cgroup_to_limit(Group &group, uint32_t controller, bool optional) {
    try {
        const Group::Cgroup &cgroup = group.need(controller);
        if (group.is_root())
            return &cgroup;
        if ((group.available & controller) == 0)
            group.available |= cgroup.version().subtree.available(*group.dir(cgroup)) &
                               cgroup.hierarchy->controllers;
        if ((group.available & controller) == 0)
            enable_for_children(*group.parent(), controller, controller);
        return &cgroup;
    } catch (const Error &error) {
        const bool lacking = error.code() == CGP_E_UNSUPPORTED ||
                             error.code() == CGP_E_NOT_DELEGATED ||
                             group.cgroup(controller) == nullptr;
        if (!optional || !lacking)
            throw;
        return nullptr;
    }
}

Limits limits_above(const Group &group, const Group::Cgroup &cgroup, LimitKeys keys) {
    const uint32_t controllers = cgroup.hierarchy->controllers & controllers_of(keys);
    Limits all;
    group.each_ancestor(cgroup, [&](const Dir &dir, const std::string &) {
        Limits one;
        cgroup.version().read_limits(controllers, {dir, one, keys, true});
        all.tighten(one);
    });
    return all;
}

} // namespace

void set_limits(Group &group, const Limits &limits, uint32_t flags, bool fresh) {
    Context &context = group.context();
    context.check_writable();
    // The maker of a fresh group holds the lock that guards the kept files.
    const bool new_below_root = fresh && parent_of(group.name()).empty();
    Plan plan(limits, flags, fresh, context.settings().masked,
              new_below_root ? &context.kept_files() : nullptr);
    for (const uint32_t controller : each_bit(limits.controllers())) {
        const bool optional =
            (flags & CGP_APPLY_BEST_EFFORT) != 0 || all_lifted(limits, controller);
        const Group::Cgroup *cgroup = cgroup_to_limit(group, controller, optional);
        if (cgroup == nullptr)
            continue;
        cgroup->version().each_controller(
            controller, [&](const Controller &each) { each.plan(group.dir(*cgroup), plan); });
        plan.refuse_untaken(controller);
    }
    const bool force = (flags & CGP_APPLY_FORCE) != 0;
    if (!fresh && !force)
        check_job_fits(group, limits);
    if ((flags & CGP_APPLY_DRY_RUN) != 0)
        return;
    const Deadline deadline = context.deadline();
    plan.commit([&] { return force && !group.is_root() && kill_largest(group, deadline); });
}

Limits read_limits(const Group &group, bool effective, LimitKeys keys) {
    // Who asks one handle again is looking for a change.
    const bool share = group.inherited && !group.is_root() && !group.has_read_limits.exchange(true);
    if (!group.context().may_use(CGP_FEATURE_SWAP))
        keys.reset(CGP_LIMIT_SWAP_MAX_BYTES);
    // It takes both to tell whose quota is the tightest.
    const LimitKeys quota = limit_keys({CGP_LIMIT_CPU_QUOTA_USEC, CGP_LIMIT_CPU_PERIOD_USEC});
    const LimitKeys needed = (keys & quota).any() ? keys | quota : keys;
    const uint32_t asked = controllers_of(needed);
    Limits limits;
    for (const Group::Cgroup &cgroup : group.cgroups())
        if (const uint32_t controllers = cgroup.hierarchy->controllers & asked)
            cgroup.version().read_limits(controllers,
                                         {*group.dir(cgroup), limits, needed, effective});
    // A missing file must not pass for an absent limit when the whole group has gone.
    if (needed.none() || (needed & ~limits.keys()).any())
        group.check_exists();
    for (const Group::Cgroup &cgroup : group.cgroups()) {
        if (!effective || (cgroup.hierarchy->controllers & asked) == 0)
            continue;
        const auto above = [&] { return limits_above(group, cgroup, needed); };
        limits.tighten(
            share ? group.inherited->get({cgroup.hierarchy, std::string(parent_of(group.name())),
                                          needed.to_ullong()},
                                         above)
                  : above());
    }
    limits.keep(keys);
    return limits;
}

void set_devices(Group &group, const DeviceRequest &request, bool fresh) {
    Context &context = group.context();
    context.check_writable();
    const Group::Cgroup &cgroup = group.need(CGP_CONTROLLER_DEVICES);
    // Two callers that each replaced the same old policy would leave both of theirs.
    const auto held = context.locked();
    const DirPtr dir = group.dir(cgroup);
    if (!fresh)
        group.check_exists();
    cgroup.version().devices.apply(
        *dir, request.policy,
        {request.token, fresh, context.settings().masked,
         [&](const auto &work) { fresh ? work(true) : while_frozen(group, work); }});
}

void delegate(Group &group, uint32_t uid, uint32_t gid) {
    group.check_may_be("delegated");
    // The unified hierarchy is the last, so one that cannot delegate refuses before any change.
    for (const Group::Cgroup &cgroup : group.cgroups())
        cgroup.version().subtree.delegate(*group.dir(cgroup), uid, gid);
}

} // namespace cgp
