// Loads a device filter and attaches it to a v2 cgroup, through libbpf.
#pragma once

#include "model/device_policy.hpp"
#include "sys/dir.hpp"

namespace cgp::bpf {

struct FilterOptions {
    int token = -1;
    bool fresh = false; // the cgroup is known to have no filter
    bool may_replace = true;
};

// Replaces our own earlier filter, and no other program. The filter lasts as long as the cgroup.
void set_filter(const Dir &cgroup, const DevicePolicy &policy, const FilterOptions &options);
bool kernel_replaces_filters();

} // namespace cgp::bpf
