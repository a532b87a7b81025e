#include "mcfloat/simulate/report.hpp"

#include "base/json.hpp"

#include <fmt/format.h>

namespace mcfloat::sim {
namespace {

double percent_of_farm(const Setup &setup, double slots) {
    return 100 * slots / static_cast<double>(setup.farm.total_slots());
}

std::string hours(const std::optional<double> &seconds) {
    return seconds ? fmt::format("{:.2f} h", *seconds / hour) : "-";
}

template <class Cell>
std::string row(std::string_view label, const std::vector<Result> &results, Cell cell) {
    std::string text = fmt::format("{:28}", label);
    for (const Result &result : results)
        text += fmt::format("{:>13}", cell(result));
    return text + "\n";
}

std::string wait_rows(std::string_view heading, const std::vector<Result> &results,
                      Waits Result::*kind) {
    std::string text = fmt::format("{}\n", heading);
    text += row("  started", results, [&](const Result &r) { return (r.*kind).started; });
    text += row("  still queued at the end", results,
                [&](const Result &r) { return (r.*kind).never_started; });
    for (const auto &line : {std::pair{"  mean wait", &Waits::mean},
                             {"  median wait", &Waits::median},
                             {"  95th percentile", &Waits::p95},
                             {"  longest wait", &Waits::max}})
        text +=
            row(line.first, results, [&](const Result &r) { return hours(r.*kind.*line.second); });
    return text;
}

void write_waits(cgp::json::Writer &out, std::string_view key, const Waits &waits) {
    out.key(key).begin_object().member("started", waits.started);
    out.member("never_started", waits.never_started).member("mean_wait_seconds", waits.mean);
    out.member("median_wait_seconds", waits.median).member("p95_wait_seconds", waits.p95);
    out.member("max_wait_seconds", waits.max).end();
}

} // namespace

const char *title_of(Strategy strategy) {
    constexpr const char *titles[] = {"no pool", "static pool", "Nikhef", "PIC"};
    return titles[static_cast<size_t>(strategy)];
}

std::string describe_setup(const Setup &setup) {
    return fmt::format("{} nodes, {} slots, {} candidates; width {}, MAXDRAIN {}, MAXFREE {}",
                       setup.farm.slots.size(), setup.farm.total_slots(), setup.farm.candidates,
                       setup.policy.job_width, setup.policy.maxdrain, setup.policy.maxfree);
}

std::string report_text(const Setup &setup, const std::vector<Result> &results) {
    const auto share = [&](double Sample::*slots) {
        return [&setup, slots](const Result &r) {
            return fmt::format("{:.2f}%", percent_of_farm(setup, r.mean.*slots));
        };
    };
    std::string text =
        fmt::format("Farm: {}\nWorkload: {}\nDuration: {:.1f} days\n\n", describe_setup(setup),
                    setup.workload.description, static_cast<double>(setup.workload.duration) / day);
    text += row("", results, [](const Result &r) { return title_of(r.strategy); });
    text += row("Utilisation", results, share(&Sample::busy_slots));
    text += row("  by multicore jobs", results, share(&Sample::multicore_slots));
    text += row("Idle through draining", results, share(&Sample::idle_slots));
    text += row("Dedicated nodes, mean", results,
                [](const Result &r) { return fmt::format("{:.1f}", r.mean.dedicated_nodes); });
    text += row("Node moves", results, [](const Result &r) { return r.moves; });
    return text + wait_rows("Multicore jobs", results, &Result::multicore) +
           wait_rows("Single-core jobs", results, &Result::single_core);
}

std::string report_json(const Setup &setup, const std::vector<Result> &results) {
    constexpr const char *keys[] = {"no_pool", "static_pool", "nikhef", "pic"};
    cgp::json::Writer out(cgp::json::Writer::Style::pretty);
    out.begin_object().member("version", 1).member("nodes", setup.farm.slots.size());
    out.member("slots", setup.farm.total_slots()).member("candidates", setup.farm.candidates);
    out.member("workload", setup.workload.description);
    out.member("duration_seconds", setup.workload.duration).key("strategies").begin_object();
    for (const Result &result : results) {
        out.key(keys[static_cast<size_t>(result.strategy)]).begin_object();
        out.member("utilisation_percent", percent_of_farm(setup, result.mean.busy_slots));
        out.member("multicore_percent", percent_of_farm(setup, result.mean.multicore_slots));
        out.member("draining_idle_percent", percent_of_farm(setup, result.mean.idle_slots));
        out.member("mean_dedicated_nodes", result.mean.dedicated_nodes)
            .member("moves", result.moves);
        write_waits(out, "multicore", result.multicore);
        write_waits(out, "single_core", result.single_core);
        out.end();
    }
    return out.end().end().str() + "\n";
}

} // namespace mcfloat::sim
