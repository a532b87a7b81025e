// Statistics and verdicts as JSON, with the same keys in every adapter.
#pragma once

#include "base/json.hpp"

#include <cgplugin/cgplugin.h>

#include <functional>

namespace adapter {

// A verdict in the words of a scheduler's users.
struct JobVerdict {
    uint32_t code = CGP_VERDICT_OK;
    std::string name, sentence;
    std::string group; // whose memory limit was hit; "" if none
    bool certain = true;
};

// In the library's own words.
JobVerdict verdict_of(const cgp_verdict *verdict);

} // namespace adapter

namespace adapter::report {

// For the "version" member of a report. Keys may be added without changing it.
constexpr int version = 1;

// Adds to an open object:
//   "stats"     every statistic under its cgp_stat_name; null where absent
//   "quality"   the cgp_quality_name of each that is present but not exact
// With a null `stats`, every statistic is absent.
void write_stats(cgp::json::Writer &out, const cgp_stats *stats);
// The same for a job that is several groups: `source` gives the sample to take a key from.
void write_stats(cgp::json::Writer &out, const std::function<const cgp_stats *(uint32_t)> &source);

// Adds to an open object "verdict" (its name), "verdict_sentence", "verdict_group" (null if none)
// and "verdict_certain". Without a verdict, all are null.
void write_verdict(cgp::json::Writer &out, const std::optional<JobVerdict> &verdict);

} // namespace adapter::report
