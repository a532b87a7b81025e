// What the running kernel can do.
#pragma once

#include "core/context.hpp"

namespace cgp {

// CGP_FEATURE_*
uint32_t probe_features(const ContextPtr &context);

} // namespace cgp
