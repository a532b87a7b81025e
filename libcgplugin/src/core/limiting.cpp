#include "core/limiting.hpp"

#include "bpf/filter.hpp"
#include "core/accounting.hpp"
#include "core/backends.hpp"
#include "core/evidence.hpp"
#include "core/lifecycle.hpp"
#include "core/members.hpp"
#include "core/signals.hpp"
#include "model/controllers.hpp"
#include "model/names.hpp"
#include "model/size.hpp"
#include "sys/process.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <unistd.h>

namespace cgp {
namespace {

// Left alone, v2 would kill and v1 would refuse.
void check_room(Group &group, const Limits &limits) {
    const uint64_t limit = limits.get(CGP_LIMIT_MEMORY_MAX_BYTES).value_or(CGP_UNLIMITED);
    if (limit == CGP_UNLIMITED)
        return;
    const uint64_t own =
        sample(group, CGP_SAMPLE_MEMORY, false).get(CGP_STAT_MEMORY_OWN_BYTES).value_or(0);
    if (own > limit)
        throw Error(CGP_E_BUSY,
                    fmt::format("the group {} holds {}, more than the new memory limit of {}",
                                quote(group.name()), format_size(own), format_size(limit)),
                    {.advice = "choose a higher limit, or force the change and let it swap or kill",
                     .value = std::to_string(limit)});
}

// What v2's OOM killer does when a limit is lowered by force. False if nobody is left to kill.
bool kill_largest(Group &group, Deadline deadline) {
    std::pair<uint64_t, int32_t> largest{0, 0};
    for (const int32_t pid : pids_of(group))
        if (const auto process = read_process(pid); process && pid != ::getpid())
            largest = std::max(largest, {process->resident_pages, pid});
    const auto [pages, victim] = largest;
    if (pages == 0 || deadline.passed() || ::kill(victim, SIGKILL) != 0)
        return false;
    record_forced_kill(group);
    // Its memory is free only once it has finished exiting.
    while (read_process(victim).value_or(Process{.state = 'Z'}).state != 'Z')
        if (!deadline.pause_for_exit(victim))
            return false;
    return true;
}

bool all_lifted(const Limits &limits, uint32_t controller) {
    return std::all_of(limits.entries().begin(), limits.entries().end(), [&](const auto &entry) {
        return controller_of_limit(entry.key) != controller || entry.value == CGP_UNLIMITED;
    });
}

// Null if the limits of this controller are to be passed over.
const Group::Part *part_to_limit(Group &group, uint32_t controller, bool optional) {
    try {
        const Group::Part &part = group.need(controller);
        if (!part.v2() || group.is_root())
            return &part;
        if ((group.available & controller) == 0)
            group.available = v2::available_controllers(*group.dir(part));
        if ((group.available & controller) == 0)
            enable_for_children(*group.parent(), controller, controller);
        return &part;
    } catch (const Error &error) {
        const bool lacking = error.code() == CGP_E_UNSUPPORTED ||
                             error.code() == CGP_E_NOT_DELEGATED ||
                             group.part(controller) == nullptr;
        if (!optional || !lacking)
            throw;
        return nullptr;
    }
}

} // namespace

void set_limits(Group &group, const Limits &limits, uint32_t flags, bool fresh) {
    Context &context = group.context();
    context.check_writable();
    Plan plan(flags, fresh, context.settings().masked);
    for (const uint32_t controller : each_bit(limits.controllers())) {
        const bool optional =
            (flags & CGP_APPLY_BEST_EFFORT) != 0 || all_lifted(limits, controller);
        if (const Group::Part *part = part_to_limit(group, controller, optional))
            backend_of(controller, part->v2())->plan(group.dir(*part), limits, plan);
    }
    const bool force = (flags & CGP_APPLY_FORCE) != 0;
    if (!fresh && !force)
        check_room(group, limits);
    if ((flags & CGP_APPLY_DRY_RUN) != 0)
        return;
    const Deadline deadline = context.deadline();
    plan.commit([&] { return force && !group.is_root() && kill_largest(group, deadline); });
}

void each_ancestor(const Group &group, const Group::Part &part,
                   const std::function<void(const Dir &, const std::string &)> &visit) {
    const Mount &mount = part.tree->mount;
    for (std::string path = group.cgroup_path(*part.tree); path != mount.root;) {
        path = std::string(parent_of(path));
        const DirPtr dir = Dir::open(join(mount.point, below(path, mount.root)));
        if (!dir)
            throw group.gone();
        visit(*dir, path);
    }
}

Limits read_limits(const Group &group, bool effective) {
    Limits limits;
    for (const Group::Part &part : group.parts()) {
        const auto read = [&](const Dir &dir, Limits &into) {
            for (const uint32_t controller : each_bit(part.tree->controllers))
                if (const Backend *backend = backend_of(controller, part.v2());
                    backend != nullptr && backend->read_limits != nullptr)
                    backend->read_limits(dir, effective, into);
        };
        read(*group.dir(part), limits);
        if (effective)
            each_ancestor(group, part, [&](const Dir &dir, const std::string &) {
                Limits above;
                read(dir, above);
                limits.tighten(above);
            });
    }
    if (!group.context().may_use(CGP_FEATURE_SWAP))
        limits.erase(CGP_LIMIT_SWAP_MAX_BYTES);
    group.check_exists();
    return limits;
}

void set_devices(Group &group, const DeviceRequest &request, bool fresh) {
    Context &context = group.context();
    context.check_writable();
    const Group::Part &part = group.need(CGP_CONTROLLER_DEVICES);
    // Two callers that each replaced the same old policy would leave both of theirs.
    const auto held = context.locked();
    const DirPtr dir = group.dir(part);
    if (!fresh)
        group.check_exists();
    if (part.v2())
        bpf::set_filter(*dir, request.policy,
                        {request.token, fresh, context.may_use(CGP_FEATURE_BPF_REPLACE)});
    else
        v1::set_devices(*dir, request.policy,
                        [&](const auto &work) { fresh ? work(true) : while_frozen(group, work); });
}

void delegate(Group &group, uint32_t uid, uint32_t gid) {
    check_may_stop(group, "delegated");
    if (group.parts().size() > 1 || !group.parts().front().v2())
        throw Error(CGP_E_UNSUPPORTED, "cgroup v1 cannot delegate a subtree safely",
                    "boot the node with cgroup v2, or do without delegation");
    v2::delegate(*group.dir(group.parts().front()), uid, gid);
}

} // namespace cgp
