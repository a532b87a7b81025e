// The cgroup v1 backend, one file for each controller.
#pragma once

#include "backend/backend.hpp"
#include "model/device_policy.hpp"

namespace cgp::v1 {

extern const Backend memory, cpu, cpuacct, cpuset, blkio, hugetlb;

void prepare_memory(const Dir &dir);
void inherit_cpuset(const Dir &dir);

// Whether one OOM kill should take the whole group.
bool kills_all_on_oom(const Dir &dir);
// How often a charge failed at this group's own limits.
uint64_t limit_hits(const Dir &dir);
// Whether its use has ever come up to them.
bool reached_limit(const Dir &dir);
// Whether file cache can explain its limit hits, while the node itself was short of memory.
bool node_may_have_killed(const Dir &dir);
// Asks for `bytes` of the group's cache to be dropped.
void reclaim(const Dir &dir, uint64_t bytes);

// `paused` runs its argument with the group's processes stopped, and tells it whether they are.
void set_devices(const Dir &dir, const DevicePolicy &policy,
                 const std::function<void(const std::function<void(bool)> &)> &paused);

// Makes a directory in a tree with these controllers behave as on v2.
inline void prepare(const Dir &dir, uint32_t controllers, bool fresh) {
    if ((controllers & CGP_CONTROLLER_CPUSET) != 0)
        inherit_cpuset(dir);
    if ((controllers & CGP_CONTROLLER_MEMORY) != 0 && fresh)
        prepare_memory(dir);
}

} // namespace cgp::v1
