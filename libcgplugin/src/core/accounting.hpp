// Reading a group's statistics.
#pragma once

#include "core/group.hpp"

namespace cgp {

// `repeated` says that more samples may follow, so that files are worth keeping open.
Stats sample(Group &group, uint32_t what, bool repeated = true);

} // namespace cgp
