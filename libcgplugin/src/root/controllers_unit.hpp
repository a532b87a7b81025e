// On v1, systemd moves every process of a slice in the blkio or devices hierarchy when the first
// unit there needs that controller, and again when the last one stops. For the top slice that is
// every process of the node. A unit that needs both throughout keeps that from happening.
#pragma once

#include "base/deadline.hpp"
#include "model/mounts.hpp"

namespace cgp {

// Starts such a unit in system.slice, unless it runs. It stays.
void start_controllers_unit(const std::vector<Mount> &mounts, Deadline deadline);

} // namespace cgp
