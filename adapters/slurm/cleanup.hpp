// Removing steps: one's own at its end, and those whose slurmstepd has died.
#pragma once

#include "slurm/claims.hpp"
#include "slurm/node.hpp"

namespace adapter::slurm {

// The groups of one step; null where they do not exist. On v1 `step` holds the tasks itself.
struct StepGroups {
    Group job;
    Group step;
    Group user;
    cgp_group *payload(bool v2) const { return v2 ? user.get() : step.get(); }
};

// Kills what is left, writes the record, removes the step, and the job after its last step. If
// processes survive it throws, and keeps the claim so that a later sweep tries again.
void remove_step(const Node &node, const StepId &id, const StepGroups &groups, Claim &claim,
                 bool orphaned);

// Removes every step whose slurmstepd is dead, and logs what it cannot. The caller holds no claim.
// In slurmstepd that is no error, which would reach the standard error of an unrelated job.
void sweep(const Node &node, Level level = Level::info);

} // namespace adapter::slurm
