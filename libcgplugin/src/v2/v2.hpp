// The cgroup v2 backend, one file for each controller.
#pragma once

#include "backend/backend.hpp"

namespace cgp::v2 {

extern const Backend memory, cpu, cpuset, io, hugetlb;
// What every v2 cgroup has, whatever its controllers.
extern const Backend core;

// Enables controllers for the children of `dir`, and returns those that are enabled then.
// A failure for one in `required` is an error.
uint32_t enable_controllers(const Dir &dir, uint32_t controllers, uint32_t required);
uint32_t available_controllers(const Dir &dir);
uint32_t enabled_controllers(const Dir &dir);
// The machine's root cgroup, which lacks most control files and may hold processes.
bool is_top(const Dir &dir);
// Asks for `bytes` of the group's cache to be dropped.
void reclaim(const Dir &dir, uint64_t bytes, bool has_reclaim_file);
void delegate(const Dir &dir, uint32_t uid, uint32_t gid);

} // namespace cgp::v2
