// slurmd's own systemd service on cgroup v2, which takes slurmd's limits. They cannot go on a child
// group: with controllers enabled for its children the service's cgroup takes no process, and
// systemd could not start slurmd again while anything, such as an Epilog's child, is left in it.
#pragma once

#include "slurm/node.hpp"

namespace adapter::slurm {

// Null if slurmd was started by hand, or by a service that runs other programs too.
Group find_own_service(const Node &node);

// `key` is CGP_LIMIT_CPUS or CGP_LIMIT_MEMORY_MAX_BYTES. systemd resets both at a daemon-reload, so
// a thread sets them again.
void limit_service(const Node &node, Group service, uint32_t key, const std::string &value);
void lift_service_limits(const Node &node, cgp_group *service);

} // namespace adapter::slurm
