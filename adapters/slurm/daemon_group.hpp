// The group that holds Slurm's own daemons to CoreSpecCount, CpuSpecList and MemSpecLimit: "system"
// on v1; on v2 slurmd's service, or without one the group "slurmd" in the scope.
#pragma once

#include "slurm/node.hpp"

namespace adapter::slurm {

// `controller` is a CGP_CONTROLLER_*.
void join_daemon_group(const Node &node, uint32_t controller, int32_t pid);
// On v2 these move a slurmd that has no service of its own.
void limit_daemon_cpus(const Node &node, const std::string &cpus);
void limit_daemon_memory(const Node &node, uint64_t bytes);
// Lifts the limits that an earlier configuration left.
void lift_daemon_limits(const Node &node);

// The tightest memory limit on this process that others have set.
std::optional<uint64_t> own_memory_limit();

} // namespace adapter::slurm
