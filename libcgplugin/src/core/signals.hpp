// Freezing, signalling and killing a group's processes.
#pragma once

#include "core/group.hpp"

namespace cgp {

// Refuses the root, and a read-only context.
void check_may_stop(const Group &group, const char *verb);

bool frozen(const Group &group);
// CGP_STATE_*.
uint32_t state_of(const Group &group);
void freeze(const Group &group, Deadline deadline);
void thaw(const Group &group);
// Runs `work` with the group frozen, where it has processes and can be. Its argument is false if
// some process may be running all the same.
void while_frozen(const Group &group, const std::function<void(bool)> &work);

void send_signal(Group &group, int number);
// False if somebody other than the caller is left at the deadline.
bool kill_and_wait(Group &group, Deadline deadline);
void kill(Group &group, Deadline deadline);

} // namespace cgp
