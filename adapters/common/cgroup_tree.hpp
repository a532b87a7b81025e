// The cgroups below a root, by their paths, whoever made them.
#pragma once

#include "base/path.hpp"
#include "common/handles.hpp"

namespace adapter {

constexpr uint32_t all_controllers = (CGP_CONTROLLER_PERF_EVENT << 1U) - 1;

class CgroupTree {
public:
    // The numbers are those of cgp_context_options.
    CgroupTree(const std::string &root, uint32_t flags, uint32_t controllers = 0,
               uint32_t descriptor_budget = 0);

    cgp_context *context() const { return context_.get(); }
    bool is_v2() const { return cgp_context_hierarchy(context()) == CGP_HIERARCHY_V2; }
    // As /proc/PID/cgroup shows it.
    const std::string &root_path() const { return root_path_; }

    // Null if it is gone or closed to us.
    Group open(const std::string &path) const;
    // Likewise empty. Numbers are in their order: "step_9" precedes "step_10".
    std::vector<std::string> children(const std::string &path) const;
    // Likewise empty.
    std::vector<int32_t> pids(const std::string &path) const;
    // CGP_STATE_*; likewise nothing.
    std::optional<uint32_t> state(const std::string &path) const;
    bool is_frozen(const std::string &path) const;

private:
    Context context_;
    Group root_;
    std::string root_path_;
};

// Opens many groups in one go, each from its parent, which spares the kernel the rest of the path.
class SiblingOpener {
public:
    explicit SiblingOpener(const CgroupTree &tree) : tree_(tree) {}
    Group open(const std::string &path);

private:
    const CgroupTree &tree_;
    std::string parent_path_;
    Group parent_;
};

// The part of `path` below `ancestor`, without a leading slash; "" for the ancestor itself.
std::optional<std::string> path_below(std::string_view ancestor, std::string_view path);

// As CgroupTree::children.
std::vector<std::string> children_of(cgp_group *group);
// Empty if the group is gone, or cannot list its processes.
std::vector<int32_t> pids_or_none(cgp_group *group, uint32_t flags = 0);
bool has_controllers(cgp_group *group, uint32_t controllers);
// As /proc/PID/cgroup shows it; that of memory where the trees differ.
std::string cgroup_path(cgp_group *group);

} // namespace adapter
