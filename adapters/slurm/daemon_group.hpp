// The group that holds Slurm's own daemons to CoreSpecCount, CpuSpecList and MemSpecLimit.
#pragma once

#include "slurm/node.hpp"

namespace adapter::slurm {

// Makes it if it is missing. On v2 it is slurmd's alone, and slurmd moves into it at once.
Group open_daemon_group(const Node &node);

// Lifts the limits that an earlier configuration left on it, if it exists.
void free_daemon_group(const Node &node);

// The tightest memory limit on this process that others have set.
std::optional<uint64_t> own_memory_limit();

} // namespace adapter::slurm
