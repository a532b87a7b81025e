#include "events/usage.hpp"

#include "common/json.hpp"

#include <fmt/core.h>

namespace pbs {
namespace {

constexpr uint64_t usec_per_second = 1'000'000;

std::vector<std::pair<const char *, uint32_t>> reported_sizes(const Terms &terms) {
    std::vector<std::pair<const char *, uint32_t>> sizes;
    if (terms.memory)
        sizes.emplace_back("mem", terms.report_own_peak ? CGP_STAT_MEMORY_OWN_PEAK_BYTES
                                                        : CGP_STAT_MEMORY_PEAK_BYTES);
    if (terms.memsw)
        sizes.emplace_back("vmem", CGP_STAT_MEMORY_AND_SWAP_PEAK_BYTES);
    if (terms.hugetlb)
        sizes.emplace_back("hpmem", CGP_STAT_HUGETLB_PEAK_BYTES);
    return sizes;
}

} // namespace

uint32_t wanted_samples(const Terms &terms) {
    uint32_t samples = CGP_SAMPLE_CPU;
    if (terms.memory || terms.memsw)
        samples |= CGP_SAMPLE_MEMORY | CGP_SAMPLE_OOM;
    if (terms.memsw)
        samples |= CGP_SAMPLE_SWAP;
    if (terms.hugetlb)
        samples |= CGP_SAMPLE_HUGETLB;
    return samples;
}

void report_no_usage(const std::string &job, const Terms &terms, Reply &reply) {
    for (const auto &[resource, key] : reported_sizes(terms))
        reply.report(job, resource, "0kb");
    if (terms.cpuacct) {
        reply.report(job, "cput", "0");
        reply.report(job, "cpupercent", "0");
    }
}

void report_usage(const std::string &job, const Terms &terms, const cgp_stats *stats,
                  Reply &reply) {
    for (const auto &[resource, key] : reported_sizes(terms))
        if (const auto bytes = adapter::statistic(stats, key))
            reply.report(job, resource, fmt::format("{}kb", (*bytes + 1023) / 1024));

    const auto cpu_usec = adapter::statistic(stats, CGP_STAT_CPU_USAGE_USEC);
    if (!terms.cpuacct || !cpu_usec)
        return;
    reply.report(job, "cput", std::to_string((*cpu_usec + usec_per_second / 2) / usec_per_second));
    // Not from walltime, which is as old as mom's last poll, and absent on a sister.
    if (const uint64_t now = cgp_clock_usec(); terms.began_usec > 0 && now > terms.began_usec)
        reply.report(job, "cpupercent", std::to_string(*cpu_usec * 100 / (now - terms.began_usec)));
}

std::string explain_kill(const Terms &terms, const cgp_verdict *verdict) {
    const uint32_t code = verdict ? cgp_verdict_code(verdict) : uint32_t{CGP_VERDICT_OK};
    if (code == CGP_VERDICT_OK || code == CGP_VERDICT_PIDS_LIMIT)
        return {};
    if (code == CGP_VERDICT_OOM_NODE && cgp_verdict_certain(verdict) != 0)
        return fmt::format("Host out of memory: {}", cgp_verdict_sentence(verdict));
    return fmt::format("Cgroup {} limit exceeded: {}", terms.memsw ? "memsw" : "mem",
                       cgp_verdict_sentence(verdict));
}

void report_diagnosis(const Event &event, const std::string &job, const std::string &text,
                      Reply &reply) {
    adapter::json::Writer out;
    out.begin_object();
    if (!text.empty())
        out.member(event.host, text);
    reply.report(job, "diag_messages", out.end().str());
}

} // namespace pbs
