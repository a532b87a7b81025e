// Which processes are in a group.
#pragma once

#include "group/group.hpp"

namespace cgp {

// Sorted, each once, and without those of another pid namespace. `flags` is CGP_PIDS_*.
std::vector<int32_t> pids_of(const Group &group, uint32_t flags = 0);
// The same, without the caller.
std::vector<int32_t> others_in(const Group &group);
bool populated(const Group &group);
// In every hierarchy of the group.
bool contains(const Group &group, int32_t pid);
// In any hierarchy of the group, or in that of one controller.
bool holds_caller(const Group &group, uint32_t controllers = UINT32_MAX);
void check_caller_outside(const Group &group, uint32_t controllers = UINT32_MAX);
GroupPtr group_of(const ContextPtr &context, int32_t pid);

} // namespace cgp
