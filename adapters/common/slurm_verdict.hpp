// A verdict as a Slurm user is told it. Slurm sets --mem on the job's group and on the step's,
// which lie above the tasks: to the user these are their own limits, and not those of other groups.
#pragma once

#include "common/report.hpp"

namespace adapter {

// In the library's own words.
JobVerdict library_verdict(cgp_group *group);

// Judges `group`, which is the group of a Slurm job, `job`, or one below it. A kill at the limit of
// the job or of a step is "oom_limit". Other limits are described as the library does.
JobVerdict slurm_verdict(cgp_group *group, cgp_group *job);
// The same, where the library has judged `group` already.
JobVerdict in_slurms_words(JobVerdict verdict, cgp_group *group, cgp_group *job);

} // namespace adapter
