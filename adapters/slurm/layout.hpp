// The stock plugins' names, on which exporters and pam_slurm_adopt depend.
//
//   v2   SLICE/SCOPE/JOB/step_S/slurm          slurmstepd
//                    JOB/step_S/user/task_N    tasks; task_special for other processes
//                    system                    the keeper, and slurmstepds without a step
//                    slurmd                    a specialised slurmd without a service of its own
//   v1   CONTROLLER/slurm/uid_U/job_J          slurmstepd
//                         uid_U/job_J/step_S   with task_N under memory, cpuacct and devices
//                         system               the daemons, under core or memory specialisation
#pragma once

#include "slurm/host.hpp"

#include <string_view>
#include <vector>

namespace adapter::slurm {

std::string scope_unit(const Site &site);
// As in /proc/PID/cgroup. `init_cgroup` is that of process 1, which in a container is not the top.
std::string scope_path(const Site &site, std::string_view init_cgroup);
std::string v1_root_path(const Site &site);

// slurmd.service, slurmd@NODE.service, and the like.
bool is_slurmd_unit(std::string_view unit);

// The groups from the root down to the job.
std::vector<std::string> job_levels(const StepId &id, bool v2);
std::string job_path(const StepId &id, bool v2);
std::string step_group(const StepId &id);
// As Slurm's commands write it: "42.batch".
std::string display_name(const StepId &id);

// CGP_CONTROLLER_* for the value of EnableExtraControllers.
uint32_t extra_controllers(std::string_view list);

} // namespace adapter::slurm
