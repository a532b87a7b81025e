// A device policy in the only form that the v1 controller has: a default and a flat list.
#pragma once

#include "model/device_policy.hpp"

namespace cgp {

struct DeviceList {
    bool allow_by_default = true;
    std::vector<DeviceRule> exceptions;
};

// v1 cannot cut a hole in a wildcard. A policy with holes becomes, by preference, the same
// decisions under default-allow, or else a default-deny list that spells the wildcard out: majors
// up to 511, minors up to 255, and the devices in `present`. That is never more permissive.
// `may_allow` is false below a default-deny parent, where the kernel refuses default-allow.
DeviceList flatten(const DevicePolicy &policy, bool may_allow,
                   const std::vector<DeviceRule> &present);
// What a default-deny list and its default-deny parent's both allow.
std::vector<DeviceRule> intersect(const std::vector<DeviceRule> &own,
                                  const std::vector<DeviceRule> &parent);
// The access in `from` that `without` does not list for the same devices.
std::vector<DeviceRule> difference(const std::vector<DeviceRule> &from,
                                   const std::vector<DeviceRule> &without);
// Reads devices.list, where default-allow hides its exceptions.
DeviceList parse_device_list(std::string_view text);

} // namespace cgp
