// The devices that a job may open, and the variables that tell it so.
#pragma once

#include "rules/machine.hpp"

namespace pbs {

// The allow list with its device nodes looked up. Those that the host lacks go to `skipped`.
std::vector<std::string> allow_rules(const Config &config, const std::string &sysroot,
                                     std::vector<std::string> &skipped);

// Null if cgroup.devices is off.
adapter::Devices device_policy(const Config &config, const Machine &machine,
                               const cgp_placement *placement);

// "NAME=value", with plain commas.
std::vector<std::string> job_environment(const Config &config, const Machine &machine,
                                         const cgp_placement *placement);

} // namespace pbs
