#include "root/own_cgroup.hpp"

#include "hierarchy/version.hpp"
#include "host/process.hpp"
#include "host/system.hpp"

#include <fmt/format.h>

#include <unistd.h>

namespace cgp {

// A pid is unique only within its namespace.
std::string own_scope_name() {
    const auto nested = nested_pid_namespace();
    return nested ? fmt::format("cgplugin-{}-{}.scope", ::getpid(), *nested)
                  : fmt::format("cgplugin-{}.scope", ::getpid());
}

bool may_leave_process() {
    if (!init_reaps_orphans())
        return false;
    const std::string own = own_cgroups();
    const std::string scope = "/" + own_scope_name();
    const std::vector<Mount> mounts = cgroup_mounts();
    return std::ranges::all_of(one_per_hierarchy(mounts), [&](const Mount &kind) {
        const std::string path(membership(own, kind).value_or("/"));
        // systemd removes a scope only once it is empty.
        if (path.find(scope) != std::string::npos)
            return true;
        const DirPtr dir = Dir::open(mount_showing(mounts, kind, path).directory_of(path));
        return dir && (version_of(kind).subtree.is_top(*dir) ||
                       version_of(kind).core.pids(*dir).size() > 1);
    });
}

} // namespace cgp
