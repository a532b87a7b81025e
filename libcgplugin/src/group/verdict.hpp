// Gathers the evidence of what hit a group. model/verdict.hpp judges it.
#pragma once

#include "group/group.hpp"
#include "model/verdict.hpp"

namespace cgp {

Verdict verdict_of(Group &group);
// For a group with OOM kills: whether the limit behind them is its own or one below.
bool killed_at_limit_inside(const Group &group);

} // namespace cgp
