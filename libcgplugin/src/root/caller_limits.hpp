// The limits that a move to a new scope would take the caller out of.
#pragma once

#include "model/mounts.hpp"
#include "systemd/systemd.hpp"

namespace cgp {

struct CallerLimits {
    // The first that was found, as "memory_max_bytes", and its cgroup's directory. Empty if none.
    std::string limit;
    std::string directory;
    // systemd gives every unit a task limit. That one is no obstacle: the scope gets it too.
    uint64_t tasks_max = UINT64_MAX;
};

CallerLimits limits_outside(const systemd::Slice &slice,
                            const std::optional<systemd::OwnUnit> &unit, Deadline deadline);

} // namespace cgp
