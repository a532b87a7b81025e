// Facts about the machine that limits and statistics depend on.
#pragma once

#include "model/device_policy.hpp"
#include "model/mounts.hpp"
#include "model/peaks.hpp"

namespace cgp {

std::vector<Mount> cgroup_mounts();
PageSizes page_sizes();
// The sizes that hugetlb offers, in bytes.
const std::vector<uint64_t> &hugetlb_sizes();
// The host has huge pages, or may make some, if one of these is above 0.
const std::vector<std::string> &huge_page_pool_files();
bool host_has_swap();
// Allocations on the node that have had to reclaim, as happens before any node-wide OOM.
uint64_t allocation_stalls();
// The devices that drivers have registered.
std::vector<DeviceRule> registered_devices();
// A rule in either of the forms that cgp_devices_add takes.
DeviceRule resolve_device_rule(std::string_view text);

} // namespace cgp
