// Choosing among what is free. Pure.
#pragma once

#include "core/placement_rooms.hpp"

namespace cgp {

// The rooms have enough CPUs and accelerators for the request.
Placement choose(const Site &site, Rooms rooms, const Request &request);

} // namespace cgp
