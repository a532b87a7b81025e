#include "slurm/container.hpp"

#include "slurm/groups.hpp"

#include <boost/filesystem/operations.hpp>

namespace adapter::slurm {

void empty_container_cgroup(const Site &site) {
    // The kernel's root is the only cgroup without a type.
    if (!boost::filesystem::exists(site.mount_point + "/cgroup.type"))
        return;
    auto how = options<cgp_context_options>();
    how.root = CGP_ROOT_PATH;
    how.path = site.mount_point.c_str();
    how.mount_point = site.mount_point.c_str();
    how.controllers = CGP_CONTROLLER_FREEZER; // built in, so that none is enabled yet
    const auto top = make<Group>(cgp_context_root, make<Context>(cgp_context_open, &how).get());
    // They may fork meanwhile.
    for (int round = 0; round < 100; ++round) {
        const auto pids = array<int32_t>(cgp_group_pids, top.get(), CGP_PIDS_DIRECT);
        if (pids.empty())
            return;
        const Group system = create_group(top.get(), "system", CGP_CREATE_SHARED);
        for (const int32_t pid : pids)
            attach(system.get(), pid);
    }
}

} // namespace adapter::slurm
