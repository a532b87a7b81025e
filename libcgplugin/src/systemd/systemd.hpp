// A delegated unit from systemd: the system's for root, else the user's.
#pragma once

#include "sys/deadline.hpp"

#include <optional>
#include <string>

namespace cgp::systemd {

// Whether systemd runs this host, and this build can talk to it.
bool available();
// Whether the caller's unit has Delegate=yes; nothing if the manager cannot be asked.
std::optional<bool> caller_is_delegated(Deadline deadline);

struct Request {
    std::string unit;
    std::string slice;
    bool keeper = false;    // a scope holds a keeper, and not the caller
    bool look_only = false; // a unit that does not run is an error
};

struct Unit {
    std::string cgroup;
    bool started = false; // by this call
};

// Starts the unit unless it runs, and waits until it does.
Unit ensure_unit(const Request &request, Deadline deadline);

} // namespace cgp::systemd
