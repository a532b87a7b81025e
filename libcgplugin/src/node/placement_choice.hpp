// Choosing among what is free. Pure.
#pragma once

#include "node/free_resources.hpp"

namespace cgp {

// The nodes have enough CPUs and accelerators for the request.
Placement choose(const Site &site, FreeNodes nodes, const Request &request);

} // namespace cgp
