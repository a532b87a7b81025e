// What the running kernel can do.
#pragma once

#include "root/context.hpp"

namespace cgp {

// CGP_FEATURE_*
uint32_t kernel_features(const ContextPtr &context);

} // namespace cgp
