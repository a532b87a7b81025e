// Gathers the evidence of what hit a group. model/verdict.hpp judges it.
#pragma once

#include "group/group.hpp"
#include "model/verdict.hpp"

namespace cgp {

// What `known` holds, from a sample that was just taken, is not read again.
Verdict verdict_of(Group &group, const Stats &known = {});
// For a group with OOM kills: whether the limit behind them is its own or one below.
bool killed_at_limit_inside(const Group &group);

} // namespace cgp
