// Where cgroups are mounted and where a process is in them, from the text of /proc.
#pragma once

#include "model/controllers.hpp"

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cgp {

struct Mount {
    bool v2 = false;
    uint32_t controllers = 0; // on v2, only CGP_CONTROLLER_UNIFIED
    std::string point;
    std::string root; // the cgroup that appears at `point`
    // Mount options of v2.
    bool memory_localevents = false;
    bool pids_localevents = false;
    bool memory_hugetlb_accounting = false;

    // Whether systemd moves a unit's processes in this hierarchy.
    bool managed_by_systemd() const { return v2 || (controllers & systemd_manages_on_v1) != 0; }
    // Whether systemd tells by it which unit a process belongs to.
    bool tracks_units() const { return v2 || (controllers & CGP_CONTROLLER_SYSTEMD) != 0; }
    // The cgroup must lie within `root`.
    std::string directory_of(std::string_view cgroup) const;
};

// The visible cgroup mounts in /proc/PID/mountinfo that hold a known controller.
std::vector<Mount> parse_mounts(std::string_view mountinfo);
// CGP_HIERARCHY_*, or 0 without a mount.
uint32_t host_hierarchy(const std::vector<Mount> &mounts);
// One mount for each hierarchy, v2 last.
std::vector<Mount> one_per_hierarchy(const std::vector<Mount> &mounts);
// "/sys/fs/cgroup/memory/jobs" as "/jobs".
std::string as_cgroup_path(const std::vector<Mount> &mounts, const std::string &path);
// The widest mount of `kind`'s hierarchy in which the cgroup `path` appears.
const Mount &mount_showing(const std::vector<Mount> &mounts, const Mount &kind,
                           const std::string &path);
// The path that /proc/PID/cgroup gives for a mount's hierarchy.
std::optional<std::string_view> membership(std::string_view proc_cgroup, const Mount &mount);
// Those in the two hierarchies by which systemd may track its units; empty where there is none.
std::array<std::string_view, 2> tracked_memberships(std::string_view proc_cgroup);

} // namespace cgp
