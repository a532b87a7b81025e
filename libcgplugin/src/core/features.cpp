#include "core/features.hpp"

#include "bpf/filter.hpp"
#include "core/lifecycle.hpp"
#include "sys/child.hpp"
#include "v2/v2.hpp"

#include <fmt/core.h>

#include <unistd.h>

namespace cgp {
namespace {

struct Sign {
    uint32_t feature;
    uint32_t controller;
    const char *v1_file;
    const char *v2_file;
};

constexpr std::array<Sign, 8> signs{{
    {CGP_FEATURE_KILL, CGP_CONTROLLER_UNIFIED, nullptr, "cgroup.kill"},
    {CGP_FEATURE_PRESSURE, CGP_CONTROLLER_UNIFIED, nullptr, "cpu.pressure"},
    {CGP_FEATURE_FREEZE, CGP_CONTROLLER_FREEZER, "freezer.state", "cgroup.freeze"},
    {CGP_FEATURE_MEMORY_PEAK, CGP_CONTROLLER_MEMORY, "memory.max_usage_in_bytes", "memory.peak"},
    {CGP_FEATURE_SWAP, CGP_CONTROLLER_MEMORY, "memory.memsw.limit_in_bytes", "memory.swap.max"},
    {CGP_FEATURE_LOCAL_EVENTS, CGP_CONTROLLER_MEMORY, nullptr, "memory.events.local"},
    {CGP_FEATURE_RECLAIM, CGP_CONTROLLER_MEMORY, nullptr, "memory.reclaim"},
    {CGP_FEATURE_PIDS_PEAK, CGP_CONTROLLER_PIDS, "pids.peak", "pids.peak"},
}};

uint32_t shown_by(const Group &group) {
    uint32_t found = 0;
    for (const Sign &sign : signs) {
        const Group::Part *part = group.part(sign.controller);
        const DirPtr dir = part != nullptr ? group.try_dir(*part) : nullptr;
        const char *file = dir && part->v2() ? sign.v2_file : sign.v1_file;
        if (!dir || file == nullptr)
            continue;
        // With PSI turned off at boot, some kernels have the file but refuse to read it.
        if (sign.feature == CGP_FEATURE_PRESSURE ? dir->try_read(file).has_value() : dir->has(file))
            found |= sign.feature;
    }
    return found;
}

// The machine's own root lacks most files, so a child has to show them.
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
    const GroupPtr probe =
        create(root, fmt::format("cgplugin-probe-{}", ::getpid()), {true, controllers});
    try {
        found = shown_by(*probe);
    } catch (...) {
        remove_directories(*probe);
        throw;
    }
    remove_directories(*probe);
    return found;
}

} // namespace

uint32_t probe_features(const ContextPtr &context) {
    const GroupPtr root = Group::root(context);
    uint32_t found = shown_by(*root);
    bool at_top = false;
    for (const Tree &tree : context->trees()) {
        at_top = at_top || (tree.v2() ? v2::is_top(*tree.dir) : tree.path == "/");
        if (tree.v2() && context->may_use(CGP_FEATURE_CLONE_INTO) && kernel_clones_into_cgroups())
            found |= CGP_FEATURE_CLONE_INTO;
        if (tree.v2() && (tree.controllers & CGP_CONTROLLER_DEVICES) != 0 &&
            bpf::kernel_replaces_filters())
            found |= CGP_FEATURE_BPF_REPLACE;
    }
    if (at_top)
        found |= shown_below(*root);
    return found & ~context->settings().masked;
}

} // namespace cgp
