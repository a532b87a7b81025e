// The node's cgroups, read-only: finding the jobs among them. It needs no privilege.
#pragma once

#include "common/handles.hpp"
#include "layout.hpp"

namespace cli {

// Huge pages are counted only on request: systemd does not delegate that controller.
constexpr uint32_t common_controllers = CGP_CONTROLLERS_DEFAULT & ~CGP_CONTROLLER_HUGETLB;

// A job, a group within one, or a cgroup that belongs to none.
struct Target {
    std::optional<Job> job;
    std::string path;

    // "slurm:1234/step_0", or the path.
    std::string name() const;
};

class Tree {
public:
    // With a `root`, only what is below it; else the whole node.
    explicit Tree(const std::string &root);

    cgp_context *context() const { return context_.get(); }
    // As /proc/PID/cgroup shows it.
    const std::string &root_path() const { return root_path_; }

    // By scheduler, then in the order of their numbers.
    std::vector<Job> jobs() const;
    // Null if it is gone or closed to us.
    adapter::Group open(const std::string &path) const;
    // Likewise empty.
    std::vector<std::string> children(const std::string &path) const;

    // From "1234", "slurm:1234/step_0" or a path. It may not exist below the job.
    // A job that is not there is CGP_E_GONE.
    Target find(const std::string &name) const;
    std::optional<Target> holder_of(int32_t pid) const;

private:
    void collect(const std::string &path, unsigned depth, std::vector<Job> &jobs) const;
    std::optional<Job> job_holding(const std::string &path) const;
    Job with_number(Job job) const;

    adapter::Context context_;
    adapter::Group root_;
    std::string root_path_;
    bool root_given_;
};

// Empty if the group is gone, or cannot list its processes.
std::vector<int32_t> pids_or_none(cgp_group *group);
bool has_controllers(cgp_group *group, uint32_t controllers);
// As /proc/PID/cgroup shows it; that of memory where the trees differ.
std::string cgroup_path(cgp_group *group);

} // namespace cli
