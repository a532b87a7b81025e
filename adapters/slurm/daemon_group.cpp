#include "slurm/daemon_group.hpp"

#include "common/files.hpp"
#include "slurm/groups.hpp"

#include <fmt/core.h>

#include <sstream>
#include <unistd.h>

namespace adapter::slurm {
namespace {

constexpr uint32_t limited = CGP_CONTROLLER_CPUSET | CGP_CONTROLLER_MEMORY;
constexpr const char *v1_name = "system";
constexpr std::string_view v2_leaf = "/slurmd";

// When slurmd starts anew to reconfigure, the old one waits in the service's cgroup, where v2
// allows no process once the leaf has limits.
void gather_slurmds(const std::string &service, const char *leaf_name) {
    auto how = options<cgp_context_options>();
    how.root = CGP_ROOT_PATH;
    how.controllers = CGP_CONTROLLER_FREEZER;
    how.path = service.c_str();
    const auto root = make<Group>(cgp_context_root, make<Context>(cgp_context_open, &how).get());
    std::istringstream pids(
        text(cgp_group_read, root.get(), CGP_CONTROLLER_FREEZER, "cgroup.procs"));
    for (int32_t pid = 0; pids >> pid;)
        if (pid != ::getpid() &&
            read_file_if_present(fmt::format("/proc/{}/comm", pid), 64) == "slurmd\n")
            attach(create_group(root.get(), leaf_name, CGP_CREATE_SHARED).get(), pid);
}

// A child of slurmd's service, since systemd resets the service's own limits at each reload. A
// slurmd that was started by hand shares its cgroup with a shell, and moves to the scope.
Group enter_leaf(const Node &node) {
    const char *name = v2_leaf.data() + 1;
    std::string home = cgroup_of("self");
    if (home.ends_with(v2_leaf))
        home.resize(home.size() - v2_leaf.size());
    if (!home.ends_with(".service")) {
        Group leaf = create_group(node.root.get(), name, CGP_CREATE_SHARED);
        attach(leaf.get(), ::getpid());
        return leaf;
    }
    gather_slurmds(home, name);
    auto how = options<cgp_context_options>();
    how.root = CGP_ROOT_PATH;
    how.flags = node.site.enable_controllers ? CGP_CONTEXT_ENABLE_ANCESTORS : 0;
    how.controllers = limited;
    how.path = home.c_str();
    how.leaf = name;
    const auto service = make<Context>(cgp_context_open, &how);
    return create_group(make<Group>(cgp_context_root, service.get()).get(), name,
                        CGP_CREATE_SHARED);
}

} // namespace

Group open_daemon_group(const Node &node) {
    if (node.v2)
        return enter_leaf(node);
    const uint32_t controllers = limited & cgp_context_controllers(node.context.get());
    return create_group(node.root.get(), v1_name, CGP_CREATE_SHARED, controllers);
}

void free_daemon_group(const Node &node) {
    Group group;
    if (!node.v2)
        group = find_group(node.root.get(), v1_name);
    else if (cgroup_of("self").ends_with(v2_leaf))
        group = enter_leaf(node);
    if (group)
        set_limits(group.get(),
                   {{CGP_LIMIT_CPUS, CGP_UNLIMITED}, {CGP_LIMIT_MEMORY_MAX_BYTES, CGP_UNLIMITED}},
                   CGP_APPLY_BEST_EFFORT);
}

std::optional<uint64_t> own_memory_limit() {
    auto how = options<cgp_context_options>();
    how.root = CGP_ROOT_SELF;
    how.flags = CGP_CONTEXT_READ_ONLY;
    how.controllers = CGP_CONTROLLER_MEMORY;
    const auto context = make<Context>(cgp_context_open, &how);
    const auto limits = make<Limits>(cgp_limits_new);
    call(cgp_group_limits, make<Group>(cgp_context_root, context.get()).get(), 0U, limits.get());
    return limit_of(limits.get(), CGP_LIMIT_MEMORY_MAX_BYTES);
}

} // namespace adapter::slurm
