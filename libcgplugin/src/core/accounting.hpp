// Reading a group's statistics, and what its kernel can do.
#pragma once

#include "core/group.hpp"

namespace cgp {

// `repeated` says that more samples may follow, so that files are worth keeping open.
Stats sample(Group &group, uint32_t what, bool repeated = true);
// CGP_FEATURE_*
uint32_t probe_features(const ContextPtr &context);

} // namespace cgp
