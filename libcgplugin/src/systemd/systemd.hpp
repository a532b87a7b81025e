// A delegated unit from systemd: the system's for root, else the user's.
#pragma once

#include "base/deadline.hpp"

#include <memory>
#include <optional>
#include <string>

namespace cgp::systemd {

// Whether systemd runs this host, and this build can talk to it.
bool available();
// Whether a cgroup is named as systemd names those of its units.
inline bool names_a_unit(std::string_view path) {
    return path.ends_with(".service") || path.ends_with(".scope") || path.ends_with(".slice");
}

class Bus;

struct OwnUnit {
    std::string name;
    std::string cgroup;
    bool delegated = false;
    std::shared_ptr<Bus> bus; // spares the calls that follow on this thread a connection each
};
// The caller's service or scope; nothing if it is in none of its manager's.
std::optional<OwnUnit> own_unit(Deadline deadline);

// Where a new scope for the caller goes.
struct Slice {
    std::string name; // "" for the manager's choice
    std::string cgroup;
    uint64_t default_tasks_max = 0; // what the manager gives a unit that asks for nothing
};
// `named` if it is given; else the slice of the caller's unit, whose limits then still hold.
Slice slice_for_scope(const std::string &named, const std::optional<OwnUnit> &unit,
                      Deadline deadline);

struct Request {
    std::string unit;
    std::string slice;
    bool keeper = false;           // a scope holds a keeper, and not the caller
    bool look_only = false;        // a unit that does not run is an error
    bool hold_controllers = false; // delegate v1's blkio and devices, which Delegate=yes leaves out
    uint64_t tasks_max = UINT64_MAX;
    bool likely_new = false; // start it without asking first whether it runs
};

struct Unit {
    std::string cgroup;
    bool started = false; // by this call
};

// Starts the unit unless it runs, and waits until it does.
Unit ensure_unit(const Request &request, Deadline deadline);

// Whether a cgroup may have a device filter, by the system manager's word. False for a unit of a
// user's manager, which can load none.
bool may_filter_devices(const std::string &cgroup, Deadline deadline);

bool is_active(const std::string &unit, Deadline deadline);
// Starts a service that only needs v1's blkio and devices; see root/controllers_unit.hpp. It ends
// with the unit `bound_to`, if one is named.
void start_controllers_unit(Request request, const std::string &bound_to, Deadline deadline);
// Gives a delegated unit such a sibling, unless its own delegation or the node's unit covers it.
void hold_controllers_beside(const std::string &unit, Deadline deadline);

} // namespace cgp::systemd
