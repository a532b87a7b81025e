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
// "hugetlb.2MB.max" for 2 MiB and "max".
std::string hugetlb_file(uint64_t page_size, std::string_view name);
bool host_has_swap();
// Faults served with a transparent huge page since boot, on the whole node.
std::optional<uint64_t> host_huge_faults();
// The devices that drivers have registered.
std::vector<DeviceRule> registered_devices();
// A rule in either of the forms that cgp_devices_add takes.
DeviceRule resolve_device_rule(std::string_view text);

} // namespace cgp
