// Gathers the evidence that a group starves for memory.
#pragma once

#include "group/group.hpp"
#include "model/starvation.hpp"

namespace cgp {

std::optional<Starvation> find_starvation(Group &group, const Stats &known);

} // namespace cgp
