#include "root/caller_limits.hpp"

#include "hierarchy/version.hpp"
#include "host/process.hpp"
#include "host/system.hpp"

#include <cerrno>

namespace cgp {
namespace {

DirPtr open_cgroup(const Mount &mount, const std::string &path) {
    if (const DirPtr top = Dir::open(mount.point))
        return top->child(std::string(below(path, mount.root)));
    throw os_error(ENOENT, "cannot read the limits that hold the caller", mount.point)
        .explained(CGP_E_NOT_DELEGATED, "check that no other mount hides the cgroup file system");
}

// Null if the cgroup is known to have none.
const char *device_limit(const Dir &dir, const Version &version, const std::string &path,
                         const std::string &unit_path, Deadline deadline) {
    bool possible = false;
    switch (version.devices.policy(dir)) {
    case Devices::Policy::none:
        break;
    case Devices::Policy::restricts:
        return "a device policy";
    case Devices::Policy::default_allow:
        // systemd never writes exceptions to that. A cgroup of another's making is likely a job's.
        possible = !within(unit_path, path);
        break;
    case Devices::Policy::unreadable:
        possible = systemd::names_a_unit(path) ? systemd::may_filter_devices(path, deadline)
                                               : !dir.writable();
        break;
    }
    return possible ? "any device policy" : nullptr;
}

} // namespace

CallerLimits limits_outside(const systemd::Slice &slice,
                            const std::optional<systemd::OwnUnit> &unit, Deadline deadline) {
    const std::vector<Mount> mounts = cgroup_mounts();
    const std::string own = own_cgroups();
    CallerLimits found;
    for (const Mount &kind : one_per_hierarchy(mounts)) {
        if (!kind.managed_by_systemd())
            continue;
        const Version &version = version_of(kind);
        const uint32_t controllers = version.subtree.offered(kind);
        for (std::string path(membership(own, kind).value_or("/")); !within(slice.cgroup, path);
             path = std::string(parent_of(path))) {
            const DirPtr dir = open_cgroup(mount_showing(mounts, kind, path), path);
            Limits limits;
            version.read_limits(controllers, {*dir, limits});
            for (const Limits::Entry &limit : limits.entries()) {
                if (limit_row(limit.key).role != ceiling || limit.value == CGP_UNLIMITED)
                    continue;
                if (limit.key != CGP_LIMIT_PIDS_MAX || !systemd::names_a_unit(path) ||
                    limit.value < slice.default_tasks_max)
                    return {limit_name(limit.key), dir->path()};
                found.tasks_max = std::min(found.tasks_max, limit.value);
            }
            const char *other = version.core.other_limit(*dir);
            if (other == nullptr && (controllers & CGP_CONTROLLER_DEVICES) != 0)
                other = device_limit(*dir, version, path, unit ? unit->cgroup : "/", deadline);
            if (other != nullptr)
                return {other, dir->path()};
        }
    }
    return found;
}

} // namespace cgp
