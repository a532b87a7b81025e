#include "common/report.hpp"

#include "common/handles.hpp"

namespace adapter {

JobVerdict verdict_of(const cgp_verdict *verdict) {
    return {cgp_verdict_code(verdict), cgp_verdict_name(verdict), cgp_verdict_sentence(verdict),
            cgp_verdict_group(verdict), cgp_verdict_certain(verdict) != 0};
}

void report::write_stats(cgp::json::Writer &out, const cgp_stats *stats) {
    write_stats(out, [stats](uint32_t /*key*/) { return stats; });
}

void report::write_stats(cgp::json::Writer &out,
                         const std::function<const cgp_stats *(uint32_t)> &source) {
    out.key("stats").begin_object();
    for (uint32_t key = 1; cgp_stat_name(key) != nullptr; ++key)
        out.member(cgp_stat_name(key), statistic(source(key), key));
    out.end().key("quality").begin_object();
    for (uint32_t key = 1; cgp_stat_name(key) != nullptr; ++key)
        if (const uint32_t quality = cgp_stats_quality(source(key), key);
            quality != CGP_QUALITY_ABSENT && quality != CGP_QUALITY_EXACT)
            out.member(cgp_stat_name(key), cgp_quality_name(quality));
    out.end();
}

void report::write_verdict(cgp::json::Writer &out, const std::optional<JobVerdict> &verdict) {
    const bool has_group = verdict && !verdict->group.empty();
    out.member("verdict", verdict ? verdict->name.c_str() : nullptr)
        .member("verdict_sentence", verdict ? verdict->sentence.c_str() : nullptr)
        .member("verdict_group", has_group ? verdict->group.c_str() : nullptr)
        .member("verdict_certain", verdict ? std::optional(verdict->certain) : std::nullopt);
}

} // namespace adapter
