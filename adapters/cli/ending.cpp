#include "ending.hpp"

#include "common/memory.hpp"
#include "text.hpp"

#include <fmt/format.h>

namespace cli {

std::vector<std::string> summary_lines(const cgp_outcome *outcome) {
    if (outcome == nullptr)
        return {};
    const cgp_stats *stats = cgp_outcome_stats(outcome);
    const auto value_of = [stats](uint32_t key) { return adapter::statistic(stats, key); };
    const auto peak = [&](uint32_t key) {
        return adapter::qualifier_of(cgp_stats_quality(stats, key)) +
               adapter::size_text(value_of(key).value_or(0));
    };

    std::vector<std::string> parts;
    const auto user = value_of(CGP_STAT_CPU_USER_USEC);
    const auto system = value_of(CGP_STAT_CPU_SYSTEM_USEC);
    if (user && system)
        parts.push_back(
            fmt::format("CPU {} user, {} system", duration_text(*user), duration_text(*system)));
    if (value_of(CGP_STAT_MEMORY_RESIDENT_PEAK_BYTES) && value_of(CGP_STAT_MEMORY_PEAK_BYTES))
        parts.push_back(fmt::format("peak memory {} ({} with cache and kernel)",
                                    peak(CGP_STAT_MEMORY_RESIDENT_PEAK_BYTES),
                                    peak(CGP_STAT_MEMORY_PEAK_BYTES)));
    if (value_of(CGP_STAT_SWAP_PEAK_BYTES).value_or(0) > 0)
        parts.push_back("swap " + peak(CGP_STAT_SWAP_PEAK_BYTES));
    if (value_of(CGP_STAT_HUGETLB_PEAK_BYTES).value_or(0) > 0)
        parts.push_back("huge pages " + peak(CGP_STAT_HUGETLB_PEAK_BYTES));
    const uint64_t read = value_of(CGP_STAT_IO_READ_BYTES).value_or(0);
    const uint64_t written = value_of(CGP_STAT_IO_WRITE_BYTES).value_or(0);
    if (read + written > 0)
        parts.push_back(fmt::format("disk {} read, {} written", adapter::size_text(read),
                                    adapter::size_text(written)));

    std::vector<std::string> lines;
    if (!parts.empty())
        lines.push_back(join(parts, "; "));
    if (const uint64_t left = value_of(CGP_STAT_MEMORY_LEFT_BYTES).value_or(0); left > 0)
        lines.push_back(adapter::left_behind(left));
    const cgp_verdict *verdict = cgp_outcome_verdict(outcome);
    if (cgp_verdict_code(verdict) != CGP_VERDICT_OK)
        lines.push_back(
            fmt::format("{}: {}", cgp_verdict_name(verdict), cgp_verdict_sentence(verdict)));
    return lines;
}

} // namespace cli
