// The root below which one slurmd keeps its jobs: a scope on v2, a directory in each tree on v1.
#pragma once

#include "common/handles.hpp"
#include "slurm/host.hpp"
#include "slurm/options.hpp"

namespace adapter::slurm {

// By what is at CgroupMountpoint, as for Slurm. Mounts v1's trees if cgroup.conf asks.
bool host_is_v2(const Site &site);
// The top cgroup of a container is not the kernel's root, so it can enable no controller while it
// holds processes. Moves them to its child "system", as the stock plugin does.
void empty_container_cgroup(const Site &site);
// Where the plugin keeps its files, in slurmd's spool directory.
std::string state_directory(const Site &site);
// As in /proc/PID/cgroup, on v2.
std::string cgroup_of(const Site &site, int32_t pid);

struct Node {
    // Makes the root if it is missing. `path` is the root as slurmd found it, or empty.
    Node(Site site, Options options, bool v2, const std::string &path = "");

    // Throws, with what to do, unless the root has this CGP_CONTROLLER_*.
    void require(uint32_t controller) const;
    std::string directory() const;
    // Moves this process to where it holds up neither a job's removal nor slurmd's restart.
    void move_to_system_group() const;

    Site site;
    Options options;
    bool v2;
    Context context;
    Group root;
};

} // namespace adapter::slurm
