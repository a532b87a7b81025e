// resources_used, and the explanation of an OOM kill.
#pragma once

#include "events/record.hpp"

namespace pbs {

// The CGP_SAMPLE_* that report_usage needs.
uint32_t wanted_samples(const Terms &terms);

// Mom stops polling a resource once a hook has set it. Its own vmem is address space, and would
// get the job killed.
void report_no_usage(const std::string &job, const Terms &terms, Reply &reply);
void report_usage(const std::string &job, const Terms &terms, const cgp_stats *stats, Reply &reply);

// One line for the job's owner; empty unless a process was killed.
std::string explain_kill(const Terms &terms, const cgp_verdict *verdict);
// PBS merges the hosts' values, provided that each is a JSON object.
void report_diagnosis(const Event &event, const std::string &job, const std::string &text,
                      Reply &reply);

} // namespace pbs
