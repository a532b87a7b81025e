// The roots that are units of systemd.
#include "root/root.hpp"

#include "base/lock.hpp"
#include "hierarchy/procs.hpp"
#include "host/keeper.hpp"
#include "host/process.hpp"
#include "root/caller_limits.hpp"
#include "root/controllers_unit.hpp"
#include "root/own_cgroup.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unistd.h>

namespace cgp {
namespace {

// The hierarchy in which systemd tracks its units, if it is among ours.
const Hierarchy *tracking_hierarchy(const std::vector<Hierarchy> &hierarchies) {
    const auto found =
        std::find_if(hierarchies.rbegin(), hierarchies.rend(),
                     [](const Hierarchy &hierarchy) { return hierarchy.mount.tracks_units(); });
    return found == hierarchies.rend() ? nullptr : &*found;
}

// Whether the caller is still where systemd put it in the v1 hierarchies of these controllers.
bool placed_by_systemd(const std::string &own, const systemd::OwnUnit &unit, uint32_t controllers) {
    const std::vector<uint32_t> each = each_bit(controllers);
    return std::all_of(each.begin(), each.end(), [&](uint32_t controller) {
        return within(unit.cgroup, membership(own, {.controllers = controller}).value_or("/"));
    });
}

bool shows_unit(const std::string &own, const systemd::OwnUnit &unit) {
    return std::ranges::any_of(tracked_memberships(own),
                               [&](std::string_view path) { return within(path, unit.cgroup); });
}

Error cannot_leave(const CallerLimits &held, const std::optional<systemd::OwnUnit> &unit) {
    return {CGP_E_NOT_DELEGATED,
            fmt::format("the caller can make no groups in its own cgroup, and a new scope would "
                        "take it out of {} that holds it",
                        held.limit.find(' ') == std::string::npos ? "the limit " + held.limit
                                                                  : held.limit),
            {unit && !unit->delegated
                 ? fmt::format("give {} Delegate=yes, or move the limit to its slice", unit->name)
                 : "start it as the only process of a cgroup that it may write, or name an empty "
                   "cgroup below that limit as the root",
             held.directory}};
}

} // namespace

bool Root::hold_controllers_if_needed(const std::vector<Mount> &mounts) const {
    if (::geteuid() != 0 || settings_.has(CGP_CONTEXT_READ_ONLY) || !systemd::available())
        return false;
    // That unit stays, so it is not for a passing caller that may never set such a limit.
    uint32_t used = wanted_;
    if (settings_.has(CGP_CONTEXT_TEMPORARY) && settings_.named != settings_.required)
        used = settings_.required;
    // A path must work without D-Bus where it can. journald keeps the devices controller in use.
    if (settings_.root == CGP_ROOT_PATH)
        used = settings_.required & CGP_CONTROLLER_IO;
    used &= CGP_CONTROLLER_IO | CGP_CONTROLLER_DEVICES;
    if (std::none_of(mounts.begin(), mounts.end(),
                     [&](const Mount &mount) { return (mount.controllers & used) != 0; }))
        return false;
    start_controllers_unit(mounts, Deadline(settings_.timeout_ms));
    return true;
}

void Root::open_automatic(const std::vector<Mount> &mounts) {
    const std::string scope = own_scope_name();
    const std::string own = own_cgroups();
    if (own.find("/" + scope) != std::string::npos)
        return open_unit(mounts, {scope});
    // The top of a cgroup namespace belongs to no unit that we could name.
    const auto lines = split(own, "\n");
    if (std::all_of(lines.begin(), lines.end(), [&](std::string_view line) {
            return line.ends_with(":/") || line.ends_with(":/" + settings_.leaf);
        }))
        return open_own_cgroup(mounts);
    const Deadline deadline(settings_.timeout_ms);
    const std::optional<systemd::OwnUnit> unit = systemd::own_unit(deadline);
    // Further down in such a namespace, the limits above its top cannot be read.
    if (unit && !shows_unit(own, *unit))
        return open_own_cgroup(mounts);

    const auto try_own_cgroup = [&] {
        try {
            open_own_cgroup(mounts);
            return true;
        } catch (const Error &error) {
            if (error.code() != CGP_E_NOT_DELEGATED)
                throw;
            return false;
        }
    };
    const bool root = ::geteuid() == 0;
    if (unit && unit->delegated && hold_controllers_if_needed(mounts) &&
        placed_by_systemd(own_cgroups(), *unit, CGP_CONTROLLER_IO | CGP_CONTROLLER_DEVICES))
        systemd::hold_controllers_beside(unit->name, deadline);
    // systemd rewrites the cgroups of a unit that is not delegated at any reload, and limits
    // vanish. A user outside their manager's units can write only where somebody delegated.
    if ((unit ? unit->delegated : !root) && try_own_cgroup())
        return;

    const systemd::Slice slice = systemd::slice_for_scope(settings_.slice, unit, deadline);
    const CallerLimits held = limits_outside(slice, unit, deadline);
    if (held.limit.empty())
        return open_unit(
            mounts,
            {.unit = scope, .slice = slice.name, .tasks_max = held.tasks_max, .likely_new = true});
    // systemd leaves a cgroup alone that belongs to none of its units.
    if (!unit && root)
        hold_controllers_if_needed(mounts);
    if (unit || !root || !try_own_cgroup())
        throw cannot_leave(held, unit);
}

void Root::open_unit(const std::vector<Mount> &mounts, systemd::Request request) {
    request.look_only = settings_.has(CGP_CONTEXT_READ_ONLY);
    request.hold_controllers = hold_controllers_if_needed(mounts);
    const Deadline deadline(settings_.timeout_ms);
    Lock lock(request.unit, mounts.back().point);
    std::optional<Lock::Held> one_starter;
    if (!request.look_only)
        one_starter.emplace(lock, deadline);

    // systemd may be ending a scope whose last process has gone, and still call it active.
    for (int attempt = 0;; ++attempt) {
        try {
            return open_active_unit(mounts, request, deadline);
        } catch (const Error &error) {
            if (!error.gone() || request.look_only || attempt == 9)
                throw;
        }
    }
}

void Root::open_active_unit(const std::vector<Mount> &mounts, const systemd::Request &request,
                            Deadline deadline) {
    const systemd::Unit found = systemd::ensure_unit(request, deadline);
    const bool scope = request.unit.ends_with(".scope");
    // A service may have come from a unit file.
    if (found.started && !scope && request.hold_controllers)
        systemd::hold_controllers_beside(request.unit, deadline);
    // Else systemd would take the jobs for part of the caller's unit, and end them with it.
    wanted_ |= CGP_CONTROLLER_SYSTEMD | CGP_CONTROLLER_UNIFIED;
    open_hierarchies(mounts, found.cgroup, Make::unit_path);
    const Hierarchy *tracking = tracking_hierarchy(hierarchies_);
    if (request.look_only || tracking == nullptr)
        return;
    vacate(*tracking, true);
    if (scope && !found.started)
        join_scope(*tracking, request);
}

// A scope may be active only because of its last job, and systemd stops it when that ends.
void Root::join_scope(const Hierarchy &tracking, const systemd::Request &request) {
    const bool in_leaf = tracking.version().subtree.needs_leaf(tracking.controllers);
    const DirPtr home =
        in_leaf ? tracking.dir->ensure_child(settings_.leaf) : tracking.dir->child("");
    const auto still_active = [&] {
        return systemd::is_active(request.unit, Deadline(settings_.timeout_ms));
    };
    const auto too_late = [&] {
        return Error(CGP_E_GONE, fmt::format("{} ended as it was opened", request.unit),
                     "try again");
    };
    if (!request.keeper) {
        const std::string before(membership(own_cgroups(), tracking.mount).value_or(""));
        if (within(before, tracking.path))
            return;
        move(0, *home);
        if (still_active())
            return;
        // systemd cannot start the scope anew while we are in its old cgroup.
        const DirPtr back = Dir::open(tracking.mount.directory_of(before));
        if (back && try_move(0, *back) == 0)
            throw too_late();
    } else if (tracking.version().core.pids(*home).empty()) {
        Keeper fresh(request.unit);
        // In every hierarchy that systemd manages, or it would stay in the caller's cgroups.
        for (const Hierarchy &hierarchy : hierarchies_)
            if (hierarchy.mount.managed_by_systemd())
                move(fresh.pid(), &hierarchy == &tracking ? *home : *hierarchy.dir);
        if (!still_active())
            throw too_late();
        fresh.release();
    }
}

} // namespace cgp
