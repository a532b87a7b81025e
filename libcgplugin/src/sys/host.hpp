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
// Counts since boot, on the whole node.
struct NodeCounters {
    uint64_t huge_faults = 0; // served with a transparent huge page
    uint64_t stalls = 0; // allocations that had to reclaim, as happens before any node-wide OOM
};
NodeCounters node_counters();
// Whether a disk, "253:0", is built on others, where the kernel counts its I/O again.
bool is_stacked_disk(std::string_view number);
// The devices that drivers have registered.
std::vector<DeviceRule> registered_devices();
// A rule in either of the forms that cgp_devices_add takes.
DeviceRule resolve_device_rule(std::string_view text);

} // namespace cgp
