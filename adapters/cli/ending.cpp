#include "ending.hpp"

#include "text.hpp"

#include <fmt/core.h>

namespace cli {

Ending end_group(cgp_group *group, uint32_t timeout_ms) {
    auto options = adapter::options<cgp_destroy_options>();
    options.timeout_ms = timeout_ms;
    Ending ending;
    cgp_outcome *outcome = nullptr;
    try {
        adapter::call(cgp_group_destroy, group, &options, &outcome);
    } catch (const adapter::Failure &failure) {
        ending.code = failure.code();
        ending.error = failure.what();
    }
    ending.outcome.reset(outcome);
    return ending;
}

std::vector<std::string> summary_lines(const cgp_outcome *outcome) {
    if (outcome == nullptr)
        return {};
    const cgp_stats *stats = cgp_outcome_stats(outcome);
    const auto figure = [stats](uint32_t key) { return adapter::statistic(stats, key); };
    const auto peak = [&](uint32_t key) {
        const uint32_t quality = cgp_stats_quality(stats, key);
        const bool lower_bound = quality == CGP_QUALITY_SAMPLED || quality == CGP_QUALITY_AMBIGUOUS;
        return (lower_bound ? "at least " : "") + adapter::size_text(figure(key).value_or(0));
    };

    std::vector<std::string> parts;
    const auto user = figure(CGP_STAT_CPU_USER_USEC);
    const auto system = figure(CGP_STAT_CPU_SYSTEM_USEC);
    if (user && system)
        parts.push_back(
            fmt::format("CPU {} user, {} system", duration_text(*user), duration_text(*system)));
    if (figure(CGP_STAT_MEMORY_OWN_PEAK_BYTES) && figure(CGP_STAT_MEMORY_PEAK_BYTES))
        parts.push_back(fmt::format("peak memory {} ({} with cache and kernel)",
                                    peak(CGP_STAT_MEMORY_OWN_PEAK_BYTES),
                                    peak(CGP_STAT_MEMORY_PEAK_BYTES)));
    if (figure(CGP_STAT_SWAP_PEAK_BYTES).value_or(0) > 0)
        parts.push_back("swap " + peak(CGP_STAT_SWAP_PEAK_BYTES));
    const uint64_t read = figure(CGP_STAT_IO_READ_BYTES).value_or(0);
    const uint64_t written = figure(CGP_STAT_IO_WRITE_BYTES).value_or(0);
    if (read + written > 0)
        parts.push_back(fmt::format("disk {} read, {} written", adapter::size_text(read),
                                    adapter::size_text(written)));

    std::vector<std::string> lines;
    if (!parts.empty())
        lines.push_back(join(parts, "; "));
    const cgp_verdict *verdict = cgp_outcome_verdict(outcome);
    if (cgp_verdict_code(verdict) != CGP_VERDICT_OK)
        lines.push_back(
            fmt::format("{}: {}", cgp_verdict_name(verdict), cgp_verdict_sentence(verdict)));
    return lines;
}

} // namespace cli
