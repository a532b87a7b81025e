#include "access.hpp"

#include "system.hpp"
#include "text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cli {
namespace {

[[noreturn]] void fail_gone(const std::string &name, const std::string &root) {
    throw cgp::Error(CGP_E_GONE,
                     fmt::format("there is no group {} below {}; a scheduler's job is named "
                                 "as 'cgplugin ls' does, such as slurm:1234",
                                 name, root));
}

Target find_created(const std::string &root, const std::string &name) {
    for (const std::string &part : split(name, "/"))
        if (part == "." || part == "..")
            fail(fmt::format("'{}' is no group's name: it may not hold . or ..", name));
    std::optional<Tree> tree;
    try {
        tree.emplace(root);
    } catch (const cgp::Error &failure) {
        if (failure.code() != CGP_E_GONE)
            throw;
        fail_gone(name, root);
    }
    const std::string path = child_path(tree->root_path(), join(split(name, "/"), "/"));
    if (!tree->open(path))
        fail_gone(name, tree->root_path());
    return {job_at(path, tree->root_path()), path};
}

} // namespace

std::string default_root() {
    return systemd_is_running() ? fmt::format("/{}/{}", own_slice, own_unit) : own_path;
}

bool names_a_scheduler(std::string_view name) {
    const auto &all = adapter::schedulers();
    return std::any_of(all.begin(), all.end(), [&](const adapter::Scheduler *scheduler) {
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

Access open_to_change(const std::string &root, const std::string &path, const Confinement *limits) {
    const Tree tree(root);
    const std::string below = path_below(root, path).value_or(path);
    if (!tree.open(path))
        fail_gone(below, root);

    auto options = adapter::options<cgp_context_options>();
    options.root = CGP_ROOT_PATH;
    options.path = root.c_str();
    options.flags = CGP_CONTEXT_SHARE_PEAKS;
    // On v1 the group may be in any tree, and opening enables nothing.
    options.controllers = (CGP_CONTROLLER_PERF_EVENT << 1U) - 1;
    if (limits != nullptr) {
        // On v2 a new group would be given all of them.
        if (cgp_context_hierarchy(tree.context()) == CGP_HIERARCHY_V2)
            options.controllers = common_controllers;
        limits->add_controllers(options);
    }
    Access access;
    access.context = adapter::make<adapter::Context>(cgp_context_open, &options);
    access.group = adapter::make<adapter::Group>(cgp_context_root, access.context.get());
    if (!below.empty())
        access.group =
            adapter::make<adapter::Group>(cgp_group_open, access.group.get(), below.c_str());
    return access;
}

cgp_context_options temporary_root(const std::string &root, uint32_t controllers) {
    auto options = adapter::options<cgp_context_options>();
    options.flags = CGP_CONTEXT_TEMPORARY;
    options.controllers = controllers;
    if (!root.empty()) {
        options.root = CGP_ROOT_PATH;
        options.path = root.c_str();
        options.flags |= CGP_CONTEXT_CREATE;
        // A job must leave its unit on v1 too, or systemd moves it back in the other trees.
        options.controllers |= CGP_CONTROLLER_SYSTEMD;
    }
    return options;
}

} // namespace cli
