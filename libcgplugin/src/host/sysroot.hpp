// The sys, proc and dev of this host, or a copy of them.
#pragma once

#include "model/device_policy.hpp"

#include <optional>
#include <string>
#include <vector>

namespace cgp {

class Sysroot {
public:
    // nullptr or "": this host.
    explicit Sysroot(const char *top);

    std::string path(std::string_view relative) const;
    std::optional<std::string> read(std::string_view relative) const;
    std::optional<uint64_t> number(std::string_view relative) const;
    // The sorted names in a directory; none if it is missing.
    std::vector<std::string> list(std::string_view relative) const;
    // The sorted numbers of the entries that are named PREFIX NUMBER SUFFIX.
    std::vector<uint32_t> numbered(std::string_view relative, std::string_view prefix,
                                   std::string_view suffix = "") const;

    // A character device, from its node or else from the `dev` file of its directory in sysfs.
    std::optional<DeviceRule> device(std::string_view node, std::string_view directory = "") const;
    // The major number that a character driver has registered.
    std::optional<uint32_t> driver_major(std::string_view driver) const;
    // Of a device's directory in sysfs: its NUMA node, or 0, and its PCI address, or "".
    uint32_t node_of(std::string_view directory) const;
    std::string address_of(std::string_view directory) const;

private:
    std::string top_;
};

// "00000000:3B:00.0" as sysfs spells it, "0000:3b:00.0"; "" if it is no PCI address.
std::string pci_address(std::string_view text);

} // namespace cgp
