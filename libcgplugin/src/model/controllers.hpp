// The CGP_CONTROLLER_* bits and the kernel's names for them.
#pragma once

#include <cgplugin/cgplugin.h>

#include <string>
#include <string_view>
#include <vector>

namespace cgp {

constexpr uint32_t all_controllers = (CGP_CONTROLLER_PERF_EVENT << 1) - 1;
// v2 does these without a controller to enable.
constexpr uint32_t built_in_controllers = CGP_CONTROLLER_CPUACCT | CGP_CONTROLLER_DEVICES |
                                          CGP_CONTROLLER_FREEZER | CGP_CONTROLLER_UNIFIED;
// systemd moves a unit's processes in these v1 hierarchies, and in no others.
constexpr uint32_t systemd_manages_on_v1 =
    CGP_CONTROLLER_MEMORY | CGP_CONTROLLER_CPU | CGP_CONTROLLER_CPUACCT | CGP_CONTROLLER_PIDS |
    CGP_CONTROLLER_IO | CGP_CONTROLLER_DEVICES | CGP_CONTROLLER_SYSTEMD;
// systemd neither enables nor disables these, so Delegate= does not give them.
constexpr uint32_t systemd_ignores_on_v2 =
    CGP_CONTROLLER_HUGETLB | CGP_CONTROLLER_RDMA | CGP_CONTROLLER_MISC;

// nullptr unless `controller` is one known bit.
const char *controller_name(uint32_t controller);
// 0 for a name that is not known.
uint32_t controller_named(std::string_view name);
// From a list with blanks or commas; unknown names are ignored.
uint32_t parse_controllers(std::string_view text);
// "+memory +cpu" for the prefix "+".
std::string controller_list(uint32_t controllers, std::string_view prefix = "");
std::vector<uint32_t> each_bit(uint32_t bits);

} // namespace cgp
