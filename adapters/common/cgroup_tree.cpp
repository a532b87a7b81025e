#include "common/cgroup_tree.hpp"

#include "common/text.hpp"

#include <algorithm>
#include <cerrno>

namespace adapter {
namespace {

// Jobs end while we look, and users may give their own groups any name or mode.
bool is_out_of_sight(const cgp::Error &failure) {
    return failure.code() == CGP_E_GONE || failure.code() == CGP_E_INVALID ||
           failure.number() == EACCES;
}

Group open_in_sight(cgp_group *parent, const std::string &path) try {
    return make<Group>(cgp_group_open, parent, path.c_str());
} catch (const cgp::Error &failure) {
    if (!is_out_of_sight(failure))
        throw;
    return nullptr;
}

} // namespace

CgroupTree::CgroupTree(const std::string &root, uint32_t flags, uint32_t controllers,
                       uint32_t descriptor_budget) {
    auto how = options<cgp_context_options>();
    how.root = CGP_ROOT_PATH;
    how.path = root.c_str();
    how.flags = flags;
    how.controllers = controllers;
    how.descriptor_budget = descriptor_budget;
    context_ = make<Context>(cgp_context_open, &how);
    root_ = make<Group>(cgp_context_root, context_.get());
    root_path_ = cgroup_path(root_.get());
}

Group CgroupTree::open(const std::string &path) const {
    const auto below = path_below(root_path_, path);
    if (!below)
        return nullptr;
    return below->empty() ? make<Group>(cgp_context_root, context_.get())
                          : open_in_sight(root_.get(), *below);
}

Group SiblingOpener::open(const std::string &path) {
    if (const std::string_view above = cgp::parent_of(path); above != parent_path_) {
        parent_ = tree_.open(std::string(above));
        parent_path_ = above;
    }
    return parent_ && path != "/" ? open_in_sight(parent_.get(), std::string(cgp::last_of(path)))
                                  : tree_.open(path);
}

std::vector<std::string> CgroupTree::children(const std::string &path) const {
    const Group group = open(path);
    return group ? children_of(group.get()) : std::vector<std::string>();
}

std::vector<int32_t> CgroupTree::pids(const std::string &path) const {
    const Group group = open(path);
    return group ? pids_or_none(group.get()) : std::vector<int32_t>();
}

std::optional<uint32_t> CgroupTree::state(const std::string &path) const {
    const Group group = open(path);
    uint32_t bits = 0;
    if (!group || cgp_group_state(group.get(), &bits, nullptr) != CGP_OK)
        return std::nullopt;
    return bits;
}

bool CgroupTree::is_frozen(const std::string &path) const {
    return (state(path).value_or(0) & CGP_STATE_FROZEN) != 0;
}

std::optional<std::string> path_below(std::string_view ancestor, std::string_view path) {
    if (!cgp::within(path, ancestor))
        return std::nullopt;
    return std::string(cgp::below(path, ancestor));
}

std::vector<std::string> children_of(cgp_group *group) {
    std::vector<std::string> names;
    try {
        names = array<std::string, char *>(cgp_group_children, group);
    } catch (const cgp::Error &failure) {
        if (!is_out_of_sight(failure))
            throw;
    }
    std::ranges::sort(names, comes_before);
    return names;
}

std::vector<int32_t> pids_or_none(cgp_group *group, uint32_t flags) {
    try {
        return array<int32_t>(cgp_group_pids, group, flags);
    } catch (const cgp::Error &) {
        return {};
    }
}

bool has_controllers(cgp_group *group, uint32_t controllers) {
    for (uint32_t bit = 1; bit <= controllers; bit <<= 1U) {
        char *directory = nullptr;
        if ((controllers & bit) != 0 &&
            cgp_group_directory(group, bit, &directory, nullptr) != CGP_OK)
            return false;
        cgp_free(directory);
    }
    return true;
}

std::string cgroup_path(cgp_group *group) {
    for (uint32_t controller = CGP_CONTROLLER_MEMORY;; controller <<= 1U) {
        try {
            return text(cgp_group_cgroup_path, group, controller);
        } catch (const cgp::Error &) {
            if (controller == CGP_CONTROLLER_PERF_EVENT)
                throw;
        }
    }
}

} // namespace adapter
