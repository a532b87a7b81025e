// How processes get into a group.
#pragma once

#include "group/group.hpp"

namespace cgp {

void attach(Group &group, std::span<const int32_t> pids, const cgp_attach_options &options);
void attach_session(Group &group, int32_t session, const cgp_attach_options &options);
// The cgroup.procs files through which a process enters the group.
std::vector<Fd> open_entry(Group &group);
int32_t spawn(Group &group, const char *const *argv, const cgp_spawn_options &options);

} // namespace cgp
