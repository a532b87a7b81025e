// Groups whose jobs mom no longer has. The caller holds the host's lock.
#pragma once

#include "events/tree.hpp"

#include <set>

namespace pbs {

std::set<std::string> mom_jobs(const Event &event);

// Kills and removes them, and takes the host offline if that fails. Returns whether it is clean.
bool sweep_orphans(const Event &event, const Config &config, const Tree &tree, Reply &reply);

// Removes only those without a process. Mom sends no event for a job that a later hook refuses at
// begin, so its CPUs would stay reserved until the next sweep. Returns whether any was removed.
bool reclaim_unused(const Event &event, const Tree &tree, Reply &reply);

// Whether mom has a job that this hook confined, or is about to get one.
bool has_confined_jobs(const Event &event);

} // namespace pbs
