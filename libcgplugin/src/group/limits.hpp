// Setting and reading a group's limits and device policy.
#pragma once

#include "group/group.hpp"
#include "model/device_policy.hpp"
#include "model/limits.hpp"

namespace cgp {

struct DeviceRequest {
    DevicePolicy policy;
    int token = -1;
};

// A `fresh` group has just been made and is removed on failure.
void set_limits(Group &group, const Limits &limits, uint32_t flags, bool fresh = false);
Limits read_limits(const Group &group, bool effective, LimitKeys keys = all_limit_keys);
void set_devices(Group &group, const DeviceRequest &request, bool fresh = false);
void delegate(Group &group, uint32_t uid, uint32_t gid);

} // namespace cgp
