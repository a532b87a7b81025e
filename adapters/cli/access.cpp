#include "access.hpp"

#include "system.hpp"

#include <unistd.h>

namespace cli {
namespace {

// Where `create` keeps its groups by default: this unit under systemd, else this path.
constexpr const char *own_unit = "cgplugin.service";
constexpr const char *own_slice = "system.slice";
constexpr const char *own_path = "/cgplugin";

[[noreturn]] void fail_gone(const std::string &name, const std::string &root) {
    throw cgp::Error(CGP_E_GONE, fmt::format("there is no group {} below {}", name, root),
                     "a scheduler's job is named as 'cgplugin ls' does, such as slurm:1234");
}

Target find_created(const std::string &root, const std::string &name) {
    for (const std::string &part : split(name, "/"))
        if (part == "." || part == "..")
            fail(fmt::format("'{}' is no group's name: it may not hold . or ..", name));
    try {
        const Tree tree(root);
        if (const std::string path = cgp::join(tree.root_path(), name); tree.open(path))
            return {job_at(path, tree.root_path()), path};
    } catch (const cgp::Error &failure) {
        if (!failure.gone())
            throw;
    }
    fail_gone(name, root);
}

Access open_root(const cgp_context_options &how) {
    Access access{make<Context>(cgp_context_open, &how)};
    access.group = make<Group>(cgp_context_root, access.context.get());
    return access;
}

} // namespace

bool names_a_scheduler(std::string_view name) {
    return std::ranges::any_of(schedulers(), [&](const Scheduler *scheduler) {
        return name.starts_with(scheduler->name() + ":");
    });
}

Target find_to_change(const std::string &root, const std::string &name) {
    // As in "job/$step" with the variable unset, which must not hit the whole job.
    if (!name.starts_with('/') && (name.ends_with('/') || name.find("//") != std::string::npos))
        fail(fmt::format("'{}' lacks a name after a slash", name));
    Target target = name.starts_with('/') || names_a_scheduler(name)
                        ? Tree(root).find(name)
                        : find_created(root.empty() ? default_root() : root, name);
    if (!target.job)
        fail(fmt::format("{} is not a job or part of one; for groups of your own, name their "
                         "parent with --root",
                         target.path));
    return target;
}

Access open_to_change(const Target &target, const Confinement *limits) {
    const std::string root = target.job.value_or(Job()).root;
    const std::string below(cgp::below(target.path, root));
    const Tree tree(root);
    if (!tree.open(target.path))
        fail_gone(below, root);

    auto how = options<cgp_context_options>();
    how.root = CGP_ROOT_PATH;
    how.path = root.c_str();
    how.flags = CGP_CONTEXT_SHARE_PEAKS;
    // On v1 the group may be in any tree. On v2 a new group would be given every controller.
    how.controllers = limits != nullptr && tree.is_v2() ? common_controllers : all_controllers;
    if (limits != nullptr)
        limits->add_controllers(how);
    Access access = open_root(how);
    if (!below.empty())
        access.group = make<Group>(cgp_group_open, access.group.get(), below.c_str());
    return access;
}

std::string default_root() {
    return systemd_is_running() ? fmt::format("/{}/{}", own_slice, own_unit) : own_path;
}

Access open_to_create(const std::string &root, const Confinement &limits) {
    if (root.empty() && geteuid() != 0)
        fail("only root can create groups in the default place; give a delegated cgroup with "
             "--root, or use 'cgplugin run'");
    const std::string path = root.empty() ? default_root() : root;
    // A later `limit` cannot add a v1 tree, so a group starts with all that is in common use.
    auto how = temporary_root(path, common_controllers);
    if (root.empty() && systemd_is_running()) {
        how.root = CGP_ROOT_UNIT;
        how.flags = 0;
        how.path = nullptr;
        how.unit = own_unit;
        how.slice = own_slice;
    }
    limits.add_controllers(how);
    return open_root(how);
}

cgp_context_options temporary_root(const std::string &root, uint32_t controllers) {
    auto how = options<cgp_context_options>();
    how.flags = CGP_CONTEXT_TEMPORARY;
    how.controllers = controllers;
    if (!root.empty()) {
        how.root = CGP_ROOT_PATH;
        how.path = root.c_str();
        how.flags |= CGP_CONTEXT_CREATE;
        // A job must leave its unit on v1 too, or systemd moves it back in the other trees.
        how.controllers |= CGP_CONTROLLER_SYSTEMD;
    }
    return how;
}

} // namespace cli
