// What is kept of a job between events, in the stock hook's files. With it, a job runs to its end
// under the terms that it began with, whatever becomes of the configuration.
#pragma once

#include "events/message.hpp"
#include "rules/plan.hpp"

namespace pbs {

struct Terms {
    std::string prefix;
    std::string lock_file;
    uint32_t controllers = 0;
    uint32_t kill_timeout_ms = 0;
    uint32_t server_timeout_ms = 0;
    bool cpuacct = false;
    bool memory = false;
    bool memsw = false;
    bool hugetlb = false;
    bool report_own_peak = false;
    bool manage_rlimit_as = false;
    uint64_t mem = 0;        // for those who monitor the record
    uint64_t began_usec = 0; // 0: unknown
};
Terms terms_of(const Config &config);

void save_record(const Event &event, const Terms &terms, const cgp_placement *placement);
// Empty if there is no record, or the stock hook wrote it, or it is damaged.
std::optional<Terms> load_terms(const Event &event, const std::string &job, Reply &reply);

// aux/JOBID.env, which pbs_attach reads too.
void save_environment(const Event &event, const std::vector<std::string> &variables);
std::vector<std::string> load_environment(const Event &event);

std::vector<std::string> recorded_jobs(const Event &event);
void forget_job(const Event &event, const std::string &job);

} // namespace pbs
