// Which cgroups are jobs, told from their paths alone.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cli {

// Where `create` keeps its groups by default: this unit under systemd, else this path.
constexpr const char *own_unit = "cgplugin.service";
constexpr const char *own_slice = "system.slice";
constexpr const char *own_path = "/cgplugin";
// The child of a root in which the library parks the caller or a keeper.
constexpr std::string_view supervisor_leaf = "supervisor";

struct Job {
    std::string scheduler; // "slurm", "pbs", "run", or "manual" for a group made by `create`
    std::string id;
    std::string root;  // the cgroup that the scheduler works below
    std::string path;  // the job's own cgroup
    std::string alias; // the SLUID, where `id` is the number that belongs to it
    // On v1 a `run` starts from its caller's cgroups, whose paths may differ from tree to tree.
    std::vector<std::string> other_paths;

    std::string name() const { return scheduler + ":" + id; }
};

// Whether "1234" or "slurm:1234" means this job. A PBS id may be given without its server.
bool is_named(const Job &job, std::string_view name);

// The job that is, or holds, the cgroup at `path`. With a `root`, a child of that is a job too,
// unless it leads to a scheduler's.
std::optional<Job> job_at(std::string_view path, std::string_view root = {});

// Whether a scheduler's jobs would be further down, as they are below a slice or "uid_1000".
bool leads_to_jobs(std::string_view path);

// The part of `path` below `ancestor`, without a leading slash; "" for the ancestor itself.
std::optional<std::string> path_below(std::string_view ancestor, std::string_view path);
std::string parent_path(const std::string &path);
std::string child_path(const std::string &parent, const std::string &name);

// Since 26.05 Slurm names a job's directory by its SLUID: "s" and 13 digits of base 32.
bool is_sluid(std::string_view name);
// "cgplugin-run-PID", and "cgplugin-run-PID-N" when that is taken.
std::string run_group_name(int pid, unsigned attempt);

// The job number in the title of a slurmstepd, "slurmstepd: [1234.batch]".
std::optional<std::string> job_in_stepd_title(std::string_view title);

} // namespace cli
