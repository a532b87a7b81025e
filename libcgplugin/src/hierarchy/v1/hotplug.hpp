// The kernel takes a CPU that goes offline out of every v1 cpuset, and never puts it back. So a
// cpuset of ours records what it is meant to have, and gets its CPUs back as on v2.
#pragma once

#include "hierarchy/plan.hpp"

namespace cgp::v1 {

// For a new cpuset: all of its parent's.
void record_intended_cpus(const Dir &dir);
void plan_intended_cpus(const DirPtr &dir, const Limits::Entry &limit, Plan &plan);
// In this cpuset and in those of ours above it.
void restore_cpus(const Dir &dir);

} // namespace cgp::v1
