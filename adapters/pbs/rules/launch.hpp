// Mom runs the launch hook under the job's own process limits, and starts the job outside its group
// if they kill the hook. Such a job must be stopped earlier, at begin.
#pragma once

#include <cstdint>
#include <optional>

namespace pbs {

// 0 is no limit, except for `file`.
struct LaunchLimits {
    uint64_t vmem = 0; // on this host
    uint64_t pvmem = 0;
    std::optional<uint64_t> file;
    uint64_t cpu_seconds = 0;
    uint64_t alarm_seconds = 0;
};

// Throws UnfitJob.
void require_room_for_launch(const LaunchLimits &limits);

} // namespace pbs
