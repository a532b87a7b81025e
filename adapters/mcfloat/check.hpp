// `mcfloat check`, a Nagios plugin. It never says CRITICAL: a stalled pool harms no running job.
#pragma once

#include "mcfloat/state.hpp"

namespace mcfloat {

struct Thresholds {
    int64_t max_age_seconds = 600; // warn above
    int64_t dedicated = 10;        // warn at or below; -1: never
    int64_t underpopulated = 10;   // warn at or above; -1: never
};

struct CheckResult {
    int status = 0;
    std::string line;
};

CheckResult check(const State &state, const Thresholds &thresholds, int64_t now);
CheckResult check_unknown(std::string_view why);

} // namespace mcfloat
