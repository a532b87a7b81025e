#include "slurm/node.hpp"

#include "slurm/groups.hpp"
#include "slurm/layout.hpp"

#include <boost/filesystem/operations.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <sys/mount.h>
#include <unistd.h>

namespace adapter::slurm {
namespace {

constexpr const char *system_group = "system";
// SystemdTimeout is a second by default, which a booting node can miss. Waiting costs nothing.
constexpr uint64_t least_systemd_timeout_ms = 30'000;

void mount_v1_trees(const std::string &mount_point) {
    for (const char *name : {"freezer", "cpuset", "memory", "devices", "cpuacct"}) {
        const std::string tree = fmt::format("{}/{}", mount_point, name);
        if (boost::filesystem::exists(tree + "/tasks"))
            continue;
        attempt("follow CgroupAutomount", [&] {
            boost::filesystem::create_directories(tree);
            if (::mount("cgroup", tree.c_str(), "cgroup", MS_NOSUID | MS_NOEXEC | MS_NODEV, name))
                throw cgp::file_error(errno, "mount", tree);
        });
    }
}

cgp_context_options common_options(const Node &node) {
    auto how = options<cgp_context_options>();
    how.root = CGP_ROOT_PATH;
    how.leaf = system_group;
    how.mount_point = node.site.mount_point.c_str();
    how.controllers = CGP_CONTROLLER_FREEZER | CGP_CONTROLLER_CPUSET | CGP_CONTROLLER_MEMORY |
                      CGP_CONTROLLER_DEVICES | CGP_CONTROLLER_CPUACCT;
    if (node.v2)
        how.controllers |= CGP_CONTROLLER_CPU | extra_controllers(node.site.extra_controllers);
    // Jobs that began under an earlier pids_max have groups there.
    else if (boost::filesystem::exists(node.site.mount_point + "/pids" + v1_root_path(node.site)))
        how.controllers |= CGP_CONTROLLER_PIDS;
    if (node.options.pids_max)
        how.required_controllers = CGP_CONTROLLER_PIDS;
    how.flags = CGP_CONTEXT_KEEP_PROBE;
    how.masked_features = node.options.memory_probe ? 0 : CGP_FEATURE_MEMORY_PROBE;
    if (node.v2 && (node.site.enable_controllers || node.site.ignore_systemd))
        how.flags |= CGP_CONTEXT_ENABLE_ANCESTORS;
    return how;
}

Context open_path(const Node &node, const std::string &path, uint32_t flags) {
    auto how = common_options(node);
    how.path = path.c_str();
    how.flags |= flags;
    return make<Context>(cgp_context_open, &how);
}

void start_scope(const Node &node) {
    const std::string unit = scope_unit(node.site);
    auto how = common_options(node);
    how.root = CGP_ROOT_UNIT;
    how.flags |= CGP_CONTEXT_KEEPER;
    how.unit = unit.c_str();
    how.slice = node.site.slice.c_str();
    how.timeout_ms = static_cast<uint32_t>(
        std::clamp<uint64_t>(node.site.systemd_timeout_ms, least_systemd_timeout_ms, INT32_MAX));
    make<Context>(cgp_context_open, &how);
}

Context open_scope(const Node &node, const std::string &path) {
    if (node.site.ignore_systemd)
        return open_path(node, path, CGP_CONTEXT_CREATE);
    try {
        return open_path(node, path, 0);
    } catch (const cgp::Error &failure) {
        if (!failure.gone())
            throw;
    }
    try {
        start_scope(node);
    } catch (const cgp::Error &failure) {
        if (!node.site.ignore_systemd_on_failure)
            throw cgp::Error(failure.code(), fmt::format("{}; on a node without systemd, set "
                                                         "IgnoreSystemd=yes in cgroup.conf",
                                                         failure.what()));
        log(Level::info, fmt::format("making {} without systemd: {}", path, failure.what()));
        return open_path(node, path, CGP_CONTEXT_CREATE | CGP_CONTEXT_ENABLE_ANCESTORS);
    }
    return open_path(node, path, 0);
}

} // namespace

bool host_is_v2(const Site &site) {
    const bool v2 = boost::filesystem::exists(site.mount_point + "/cgroup.controllers");
    if (!v2 && site.automount)
        mount_v1_trees(site.mount_point);
    return v2;
}

void empty_container_cgroup(const Site &site) {
    // The kernel's root is the only cgroup without a type.
    if (!boost::filesystem::exists(site.mount_point + "/cgroup.type"))
        return;
    // The freezer is built in, so that no controller is enabled yet.
    const Group top = root_of(open_cgroup(site, site.mount_point, CGP_CONTROLLER_FREEZER));
    // They may fork meanwhile.
    for (int round = 0; round < 100; ++round) {
        const auto pids = pids_in(top.get(), CGP_PIDS_DIRECT);
        if (pids.empty())
            return;
        const Group system = create_group(top.get(), system_group, CGP_CREATE_SHARED);
        for (const int32_t pid : pids)
            attach(system.get(), pid);
    }
}

std::string state_directory(const Site &site) {
    return fmt::format("{}/cgplugin.{}", site.spool_directory, site.node_name);
}

std::string cgroup_of(const Site &site, int32_t pid) {
    const Context top =
        open_cgroup(site, site.mount_point, CGP_CONTROLLER_FREEZER, CGP_CONTEXT_READ_ONLY);
    const auto below = make_unless_gone<Group>(cgp_context_find, top.get(), pid);
    return text(cgp_group_cgroup_path, below ? below.get() : root_of(top).get(),
                CGP_CONTROLLER_FREEZER);
}

Node::Node(Site new_site, Options new_options, bool is_v2, const std::string &path)
    : site(std::move(new_site)), options(std::move(new_options)), v2(is_v2) {
    if (v2)
        context = open_scope(*this, path.empty() ? scope_path(site, cgroup_of(site, 1)) : path);
    else
        context = open_path(*this, v1_root_path(site), CGP_CONTEXT_CREATE);
    root = root_of(context);
}

void Node::require(uint32_t controller) const {
    if ((cgp_context_controllers(context.get()) & controller) != 0)
        return;
    throw cgp::Error(
        CGP_E_UNSUPPORTED,
        fmt::format("the {} controller is not available to Slurm: {}",
                    cgp_controller_name(controller),
                    v2 ? "check that the kernel's command line does not disable it, and enable it "
                         "in the cgroups above (from Slurm 23.02: EnableControllers=yes)"
                       : "mount it below " + site.mount_point));
}

std::string Node::directory() const {
    return text(cgp_group_directory, root.get(), CGP_CONTROLLER_FREEZER);
}

void Node::move_to_system_group() const {
    if (!v2)
        return attach(root.get(), ::getpid());
    Group leaf = find_group(root.get(), system_group);
    if (!leaf)
        leaf = create_group(root.get(), system_group, CGP_CREATE_SHARED);
    attach(leaf.get(), ::getpid());
}

} // namespace adapter::slurm
