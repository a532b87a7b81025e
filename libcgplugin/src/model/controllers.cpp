#include "model/controllers.hpp"

#include "base/text.hpp"

#include <array>
#include <bit>

namespace cgp {
namespace {

// In the order of their bits.
constexpr std::array names{"memory",  "cpu",     "cpuacct",  "cpuset",    "pids",    "io",
                           "hugetlb", "devices", "freezer",  "unified",   "systemd", "rdma",
                           "misc",    "net_cls", "net_prio", "perf_event"};
static_assert((1U << names.size()) - 1 == all_controllers);

} // namespace

const char *controller_name(uint32_t controller) {
    if (!std::has_single_bit(controller) || controller > all_controllers)
        return nullptr;
    return names.at(std::countr_zero(controller));
}

uint32_t controller_named(std::string_view name) {
    if (name == "blkio")
        return CGP_CONTROLLER_IO;
    if (name == "name=systemd")
        return CGP_CONTROLLER_SYSTEMD;
    for (size_t i = 0; i < names.size(); ++i)
        if (name == names.at(i))
            return (1U << i) & ~(CGP_CONTROLLER_UNIFIED | CGP_CONTROLLER_SYSTEMD);
    return 0;
}

uint32_t parse_controllers(std::string_view text) {
    uint32_t controllers = 0;
    for (const auto name : split(text, " ,\n"))
        controllers |= controller_named(name);
    return controllers;
}

std::string controller_list(uint32_t controllers, std::string_view prefix) {
    std::string text;
    for (const uint32_t controller : each_bit(controllers & all_controllers))
        text.append(text.empty() ? "" : " ").append(prefix).append(controller_name(controller));
    return text;
}

std::vector<uint32_t> each_bit(uint32_t bits) {
    std::vector<uint32_t> result;
    for (; bits != 0; bits &= bits - 1)
        result.push_back(1U << std::countr_zero(bits));
    return result;
}

} // namespace cgp
