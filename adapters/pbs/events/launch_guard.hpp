// Mom runs a launch hook under the job's own rlimits. If the hook dies or cannot be started, mom
// starts the task anyway, outside its group. The guard is one process for the host that prevents
// it.
#pragma once

#include "events/message.hpp"
#include "rules/config.hpp"

namespace pbs {

// Starts it, unless it runs or is turned off. It ends once the host has no job. The caller holds
// the host's lock.
void ensure_launch_guard(const Event &event, const Config &config);

} // namespace pbs
