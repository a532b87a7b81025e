// Which cgroups are jobs: those in the table of schedulers' layouts, and the children of a --root.
#pragma once

#include "common/schedulers/table.hpp"
#include "text.hpp"

namespace cli {

// The job that is, or holds, the cgroup at `path`. With a `root`, a child of that is a job too,
// unless it leads to a scheduler's.
std::optional<Job> job_at(std::string_view path, std::string_view root = {});

} // namespace cli
