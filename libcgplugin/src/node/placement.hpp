// The decision: a host, its holders and a request in, a placement out. doc/placement.md has the
// rules.
#pragma once

#include "node/free_resources.hpp"

namespace cgp {

// If `name` is among the holders, it keeps as much of what it has as the request allows.
Placement place(const Site &site, const Holders &holders, const std::string &name,
                const Request &request);
// For a suspended holder.
Placement place_again(const Site &site, const Holders &holders, const std::string &name);
uint64_t capacity(const Site &site, int32_t node, uint32_t resource);

} // namespace cgp
