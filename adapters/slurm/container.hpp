// slurmd in a container that has no systemd.
#pragma once

#include "slurm/host.hpp"

namespace adapter::slurm {

// The top cgroup of a container is not the kernel's root, so it can enable no controller while it
// holds processes. Moves them to its child "system", as the stock plugin does.
void empty_container_cgroup(const Site &site);

} // namespace adapter::slurm
