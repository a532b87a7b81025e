// The groups that the command line makes. They take no logins: no scheduler vouches for an owner.
#pragma once

#include "common/schedulers/scheduler.hpp"

namespace adapter {

// For `cgplugin create`.
const Scheduler &manual_scheduler();
// For `cgplugin run`.
const Scheduler &run_scheduler();

// "cgplugin-run-PID", and "cgplugin-run-PID-N" when that is taken.
std::string run_group_name(int pid, unsigned attempt);
bool is_run_group_name(std::string_view name);

} // namespace adapter
