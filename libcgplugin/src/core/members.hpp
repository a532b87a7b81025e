// Which processes are in a group, and how they get there.
#pragma once

#include "core/group.hpp"

#include <span>

namespace cgp {

// Sorted, each once, and without those of another pid namespace.
std::vector<int32_t> pids_of(const Group &group, bool recursive = true);
bool populated(const Group &group);
// In every tree of the group.
bool contains(const Group &group, int32_t pid);
// In any tree of the group, or in that of one controller.
bool holds_caller(const Group &group, uint32_t controllers = UINT32_MAX);
void check_caller_outside(const Group &group, uint32_t controllers = UINT32_MAX);
GroupPtr group_of(const ContextPtr &context, int32_t pid);

void attach(Group &group, std::span<const int32_t> pids, const cgp_attach_options &options);
void attach_session(Group &group, int32_t session, const cgp_attach_options &options);
// The cgroup.procs files through which a process enters the group.
std::vector<Fd> open_entry(Group &group);
int32_t spawn(Group &group, const char *const *argv, const cgp_spawn_options &options);

} // namespace cgp
