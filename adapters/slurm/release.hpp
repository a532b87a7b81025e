// Slurm's headers, and the translation of its structs. The differences between releases are here
// and in release.cpp.
#pragma once

#include "slurm/host.hpp"

// C headers, written without regard for C++. Include this file after all others.
#ifdef __clang__
#pragma clang diagnostic ignored "-Wreserved-user-defined-literal"
#endif
// clang-format off
extern "C" {
#define operator slurm_operator
#include "src/common/slurm_xlator.h"
#include <slurm/slurm_version.h>
#define CGP_SLURM_SINCE(year, month, micro) \
    (SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(year, month, micro))
#if CGP_SLURM_SINCE(23, 2, 0)
#include "src/interfaces/cgroup.h"
#else
#include "src/common/cgroup.h"
#endif
#if CGP_SLURM_SINCE(26, 5, 0)
#include "src/common/sluid.h"
#endif
#include "src/common/run_in_daemon.h"
#undef operator
}
// clang-format on
#undef error
#undef info
#undef debug

// Entry points that a release lacks are exported all the same, and never looked up. Only these
// differ in their form or their place in start-up.
#if CGP_SLURM_SINCE(24, 11, 0)
#define CGP_OOM_START_PARAMETERS stepd_step_rec_t *record
#define CGP_OOM_KILL_STEP (record->oom_kill_step)
#else
#define CGP_OOM_START_PARAMETERS
#define CGP_OOM_KILL_STEP false
#endif

namespace adapter::slurm {

// Start-up ends with cgroup_p_setup_scope; before, with init.
constexpr bool has_setup_scope = CGP_SLURM_SINCE(24, 11, 0);
// slurmd starts anew to reconfigure; before, the only sign of it is cgroup_p_system_destroy.
constexpr bool restarts_to_reconfigure = CGP_SLURM_SINCE(23, 11, 0);

enum class Process : uint8_t { slurmd, slurmstepd, other };
enum class Feature : uint8_t { swap, kill, other };

Process this_process();
Site read_site();
void kill_forked_tasks(const stepd_step_rec_t *record);
StepInfo read_step(stepd_step_rec_t *record, bool v2);
MemoryRequest read_memory(const cgroup_limits_t &limits);
Feature read_feature(cgroup_ctl_feature_t feature);

// These come from Slurm's allocator, since Slurm frees them.
cgroup_acct_t *export_usage(const Usage &usage);
char *export_text(const std::string &text);

} // namespace adapter::slurm
