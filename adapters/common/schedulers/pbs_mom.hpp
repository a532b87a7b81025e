// What pbs_mom keeps of its jobs on this host.
#pragma once

#include "common/schedulers/scheduler.hpp"

namespace adapter {

struct PbsDirectories {
    std::string exec; // PBS_EXEC
    std::string home; // PBS_MOM_HOME, or else PBS_HOME
};
PbsDirectories parse_pbs_conf(const std::string &text);
// From /etc/pbs.conf, or the file that PBS_CONF_FILE names. Nothing if there is none.
std::optional<PbsDirectories> pbs_directories();

struct MomJob {
    std::string user;
    JobState state;
};
// Reads the output of printjob for one job file.
MomJob parse_printjob(const std::string &text);
// Needs root.
MomJob read_job_file(const PbsDirectories &pbs, const std::string &path);

} // namespace adapter
