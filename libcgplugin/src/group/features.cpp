#include "group/features.hpp"

#include "group/create.hpp"
#include "group/destroy.hpp"

#include <fmt/format.h>

#include <unistd.h>

namespace cgp {
namespace {

uint32_t shown_by(const Group &group) {
    uint32_t found = 0;
    for (const Group::Cgroup &cgroup : group.cgroups())
        if (const DirPtr dir = group.try_dir(cgroup))
            cgroup.version().each_controller(
                cgroup.hierarchy->controllers,
                [&](const Controller &each) { found |= each.features(*dir); });
    return found;
}

// The top of a hierarchy lacks most files, so a child has to show them.
uint32_t shown_below(Group &root) {
    uint32_t found = 0;
    if (root.context().settings().has(CGP_CONTEXT_READ_ONLY)) {
        for (const std::string &name : root.children())
            if (const GroupPtr child = root.find_child(name))
                found |= shown_by(*child);
        return found;
    }
    const auto held = root.context().locked();
    const uint32_t controllers =
        CGP_CONTROLLER_MEMORY | CGP_CONTROLLER_FREEZER | CGP_CONTROLLER_PIDS;
    const GroupPtr trial =
        create(root, fmt::format("cgplugin-probe-{}", ::getpid()), {true, controllers});
    try {
        found = shown_by(*trial);
    } catch (...) {
        remove_directories(*trial);
        throw;
    }
    remove_directories(*trial);
    return found;
}

} // namespace

uint32_t kernel_features(const ContextPtr &context) {
    const GroupPtr root = Group::root(context);
    uint32_t found = shown_by(*root);
    bool at_top = false;
    for (const Hierarchy &hierarchy : context->hierarchies()) {
        at_top = at_top || hierarchy.version().subtree.is_top(*hierarchy.dir);
        const bool filters = (hierarchy.controllers & CGP_CONTROLLER_DEVICES) != 0;
        found |= hierarchy.version().core.kernel_features(
            ~context->settings().masked & ~feature_if(!filters, CGP_FEATURE_BPF_REPLACE));
    }
    if (at_top)
        found |= shown_below(*root);
    return found & ~context->settings().masked;
}

} // namespace cgp
