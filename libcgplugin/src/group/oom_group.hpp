// CGP_LIMIT_OOM_KILL_ALL where the kernel cannot do it itself. An OOM kill takes only the processes
// that were in the group at the time, so the group records how many kills have been dealt with.
#pragma once

#include "group/group.hpp"

namespace cgp {

// Whether the OOM killer's eventfd has signalled, which it does for a limit at or above the group.
enum class OomNotice { received, none, unknown };

// For a new watch: nobody can tell who has joined since these kills.
void dismiss_earlier_kills(const Group &group, uint64_t kills);
// For a watch that has seen the count of kills rise from `earlier`.
void kill_all_after_oom(Group &group, uint64_t earlier, OomNotice notice);
// Before a process joins: does what a watch on the group, or on an ancestor, has yet to do.
void kill_all_before_joining(const Group &group);

} // namespace cgp
