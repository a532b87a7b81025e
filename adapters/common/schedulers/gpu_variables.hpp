// The environment variables by which schedulers tell a job its GPUs.
#pragma once

#include "common/schedulers/scheduler.hpp"

namespace adapter {

// Picks them from "NAME=value" entries. The text may be a user's, and the result goes to programs
// that run as root, so only known names pass, and only with values that look like lists of devices.
Variables gpu_variables(std::string_view entries, char separator);

// Appends the items of a list such as "0,2" that are not there yet.
void add_gpus(const Variables &variables, const std::string &name, std::vector<std::string> &gpus);

} // namespace adapter
