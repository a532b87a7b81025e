#include "common/report.hpp"

#include "common/handles.hpp"

#include <algorithm>

namespace adapter::report {

void write_stats(cgp::json::Writer &out, const cgp_stats *stats) {
    write_stats(out, std::vector<const cgp_stats *>(stats != nullptr ? 1 : 0, stats));
}

void write_stats(cgp::json::Writer &out, const std::vector<const cgp_stats *> &parts) {
    std::vector<std::pair<const char *, uint32_t>> inexact;
    out.key("stats").begin_object();
    for (uint32_t key = 1; cgp_stat_name(key) != nullptr; ++key) {
        const auto part = std::find_if(parts.begin(), parts.end(), [key](const cgp_stats *stats) {
            return statistic(stats, key).has_value();
        });
        const bool present = part != parts.end();
        out.member(cgp_stat_name(key), present ? statistic(*part, key) : std::nullopt);
        if (present && cgp_stats_quality(*part, key) != CGP_QUALITY_EXACT)
            inexact.emplace_back(cgp_stat_name(key), cgp_stats_quality(*part, key));
    }
    out.end().key("quality").begin_object();
    for (const auto &[name, quality] : inexact)
        out.member(name, cgp_quality_name(quality));
    out.end();
}

void write_verdict(cgp::json::Writer &out, const cgp_verdict *verdict) {
    if (verdict == nullptr) {
        for (const char *key : {"verdict", "verdict_sentence", "verdict_group", "verdict_certain"})
            out.key(key).null();
        return;
    }
    const char *group = cgp_verdict_group(verdict);
    out.member("verdict", cgp_verdict_name(verdict))
        .member("verdict_sentence", cgp_verdict_sentence(verdict))
        .member("verdict_group", *group != '\0' ? group : nullptr)
        .member("verdict_certain", cgp_verdict_certain(verdict) != 0);
}

void write_outcome(cgp::json::Writer &out, const cgp_outcome *outcome) {
    write_verdict(out, outcome != nullptr ? cgp_outcome_verdict(outcome) : nullptr);
    write_stats(out, outcome != nullptr ? cgp_outcome_stats(outcome) : nullptr);
    size_t count = 0;
    const int32_t *pids = outcome != nullptr ? cgp_outcome_survivors(outcome, &count) : nullptr;
    out.member("survivors", std::vector<int32_t>(pids, pids + count));
}

} // namespace adapter::report
