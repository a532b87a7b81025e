// Signalling and killing a group's processes.
#pragma once

#include "group/group.hpp"

namespace cgp {

void send_signal(Group &group, int number);
// False if somebody other than the caller is left at the deadline.
bool kill_and_wait(Group &group, Deadline deadline);
void kill(Group &group, Deadline deadline);

} // namespace cgp
