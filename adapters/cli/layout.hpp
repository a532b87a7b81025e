// Which cgroups are jobs: those in the table of schedulers' layouts, and the children of a --root.
#pragma once

#include "common/schedulers/own.hpp"
#include "common/schedulers/slurm.hpp"
#include "common/schedulers/table.hpp"

namespace cli {

using adapter::child_path;
using adapter::is_named;
using adapter::is_run_group_name;
using adapter::is_sluid;
using adapter::Job;
using adapter::parent_path;
using adapter::path_below;
using adapter::run_group_name;
using adapter::scheduler_of;
using adapter::supervisor_leaf;

// Where `create` keeps its groups by default: this unit under systemd, else this path.
constexpr const char *own_unit = "cgplugin.service";
constexpr const char *own_slice = "system.slice";
constexpr const char *own_path = "/cgplugin";

// The job that is, or holds, the cgroup at `path`. With a `root`, a child of that is a job too,
// unless it leads to a scheduler's.
std::optional<Job> job_at(std::string_view path, std::string_view root = {});

// What `sweep --scheduler` takes. A `run` has no list of jobs to compare with.
std::vector<std::string> schedulers_to_sweep();

} // namespace cli
