// resources_used, and the explanation of an OOM kill or of starvation.
#pragma once

#include "events/record.hpp"

namespace pbs {

// The CGP_SAMPLE_* that report_usage needs.
uint32_t wanted_samples(const JobSettings &settings);

// Mom stops polling a resource once a hook has set it. Its own vmem is address space, and would
// get the job killed.
void report_no_usage(const std::string &job, const JobSettings &settings, Reply &reply);
// Whether mom kills by the mem that it is told: not at all, yes, or no longer, at the job's end.
enum class Enforced : uint8_t { no, now, earlier };
void report_usage(const std::string &job, const JobSettings &settings, const cgp_stats *stats,
                  Enforced enforced, Reply &reply);

// One line for the job's owner; empty unless it ran short of memory or processes.
std::string explain_verdict(const JobSettings &settings, const cgp_verdict *verdict);
// PBS merges the hosts' values, provided that each is a JSON object.
void report_diagnosis(const Event &event, const std::string &job, const std::string &text,
                      Reply &reply);

} // namespace pbs
