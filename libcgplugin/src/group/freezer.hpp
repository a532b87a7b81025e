// Freezing and thawing a group's processes.
#pragma once

#include "group/group.hpp"

namespace cgp {

bool frozen(const Group &group);
// Those of the CGP_STATE_* in `which` that hold.
uint32_t state_of(const Group &group, uint32_t which);
void freeze(const Group &group, Deadline deadline);
void thaw(const Group &group);
// Runs `work` with the group frozen, where it has processes and can be. Its argument is false if
// some process may be running all the same.
void while_frozen(const Group &group, const std::function<void(bool)> &work);
// Runs `kill` with the group frozen if that can be had by the deadline, and lets its victims die.
void kill_while_frozen(const Group &group, Deadline deadline, const std::function<void()> &kill);

} // namespace cgp
