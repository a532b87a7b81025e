// Reading a group's statistics.
#pragma once

#include "group/group.hpp"

namespace cgp {

// `repeated` says that more samples may follow, so that files are worth keeping open.
Sample sample(Group &group, const Selection &selection, bool repeated = true);
// Has the memory probe follow a group that is new. Where it cannot, the peaks will say so.
void follow_memory(Group &group);
// Throws the reason why new groups would not get exact memory peaks.
void require_probe(Context &context);

} // namespace cgp
