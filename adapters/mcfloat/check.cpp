#include "mcfloat/check.hpp"

#include "common/text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace mcfloat {
namespace {

// Nagios takes what follows a bar for performance data.
std::string plain(std::string_view text) {
    std::string result = cgp::printable(text, 600);
    std::replace(result.begin(), result.end(), '|', '/');
    return result;
}

// The thresholds are in Nagios's range notation, which gives the values that are fine.
std::string performance_data(const LastRun &run, const Thresholds &thresholds, int64_t age) {
    const Counts &counts = run.counts;
    return fmt::format(
        "dedicated={};{};;0;{} underpopulated={};{};;0 too_few_jobs={};;;0 draining_nodes={};;;0 "
        "draining_slots={};;;0;{} waiting_jobs={};;;0 age={}s;{};;0",
        counts.dedicated,
        thresholds.dedicated < 0 ? "" : fmt::format("{}:", thresholds.dedicated + 1),
        counts.candidates, counts.underpopulated,
        thresholds.underpopulated < 0 ? "" : fmt::format("~:{}", thresholds.underpopulated - 1),
        counts.too_few, counts.draining_nodes, counts.draining_slots, counts.slots,
        run.waiting_jobs, age, thresholds.max_age_seconds);
}

} // namespace

CheckResult check(const State &state, const Thresholds &thresholds, int64_t now) {
    if (!state.last_run)
        return {1, "MCFLOAT WARNING - no run has completed: " +
                       plain(state.problem.empty() ? "see the log" : state.problem)};
    const Counts &counts = state.last_run->counts;
    const int64_t age = now - state.last_run->time;
    std::string warnings;
    if (age > thresholds.max_age_seconds)
        warnings += fmt::format(", the last complete run was {} s ago", age);
    if (age < 0)
        warnings += fmt::format(", the last run is {} s in the future (check the clock)", -age);
    if (counts.dedicated <= thresholds.dedicated)
        warnings += fmt::format(", only {} dedicated nodes", counts.dedicated);
    if (thresholds.underpopulated >= 0 && counts.underpopulated >= thresholds.underpopulated)
        warnings += fmt::format(", {} underpopulated nodes", counts.underpopulated);

    const std::string data = performance_data(*state.last_run, thresholds, age);
    if (warnings.empty())
        return {0, fmt::format("MCFLOAT OK - {} dedicated nodes | {}", counts.dedicated, data)};
    return {1, fmt::format("MCFLOAT WARNING - {} | {}", warnings.substr(2), data)};
}

CheckResult check_unknown(std::string_view why) {
    return {3, "MCFLOAT UNKNOWN - " + plain(why)};
}

} // namespace mcfloat
