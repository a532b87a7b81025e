// Groups whose jobs mom no longer has. The caller holds the host's lock.
#pragma once

#include "events/tree.hpp"

namespace pbs {

// Kills and removes them, and takes the host offline or back online by the result.
void sweep_orphans(const Event &event, const Config &config, const Tree &tree, Reply &reply);

// Removes only those without a process. Mom sends no event for a job that a later hook refuses at
// begin, so its share would stay reserved until the next sweep. Returns whether any was removed.
bool reclaim_unused(const Event &event, const Tree &tree, Reply &reply);

} // namespace pbs
