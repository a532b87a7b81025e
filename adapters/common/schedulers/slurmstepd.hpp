// The slurmstepd of a job step: telling it from other processes, and asking it.
#pragma once

#include "base/fd.hpp"
#include "common/schedulers/scheduler.hpp"

namespace adapter {

// From a title such as "slurmstepd: [1234.batch]".
std::optional<StepName> step_in_stepd_title(std::string_view title);
// Nothing for a process that is no slurmstepd.
std::optional<StepName> stepd_step(int32_t pid);

// A connection to the socket that slurmd and pam_slurm_adopt use. It needs root. Slurm keeps these
// requests the same from release to release, since a slurmd must serve the steps of older ones.
class StepdSocket {
public:
    StepdSocket(int32_t pid, const StepName &step);

    uint32_t owner();
    JobState state();
    // Only an extern step does that.
    void adopt(int32_t pid);

private:
    int32_t exchange(const std::vector<int32_t> &request);

    std::string path_;
    cgp::Fd socket_;
};

} // namespace adapter
