// Slurm's jobs, under its own cgroup plugins or ours.
#pragma once

#include "common/schedulers/scheduler.hpp"

namespace adapter {

const Scheduler &slurm_scheduler();

// Since 26.05 Slurm names a job's directory by its SLUID: "s" and 13 digits of base 32.
bool is_sluid(std::string_view name);

} // namespace adapter
