#include "commands.hpp"
#include "common/memory.hpp"
#include "limit_flags.hpp"
#include "reading.hpp"
#include "text.hpp"

#include <fmt/format.h>
#include <unistd.h>

namespace cli {
namespace {

using Gpus = std::optional<std::vector<std::string>>;

struct ShownStatistic {
    uint32_t key;
    const char *label;
    bool shown_when_zero;
};

constexpr ShownStatistic shown_statistics[] = {
    {CGP_STAT_CPU_USER_USEC, "CPU time, user", true},
    {CGP_STAT_CPU_SYSTEM_USEC, "CPU time, system", true},
    {CGP_STAT_CPU_THROTTLED_USEC, "held back by the quota", false},
    {CGP_STAT_MEMORY_OWN_BYTES, "own memory", true},
    {CGP_STAT_MEMORY_OWN_PEAK_BYTES, "own memory, peak", true},
    {CGP_STAT_MEMORY_RESIDENT_BYTES, "resident memory", true},
    {CGP_STAT_MEMORY_RESIDENT_PEAK_BYTES, "resident memory, peak", true},
    {CGP_STAT_MEMORY_CACHE_BYTES, "file cache", true},
    {CGP_STAT_MEMORY_CHARGED_BYTES, "charged memory", true},
    {CGP_STAT_MEMORY_PEAK_BYTES, "charged memory, peak", true},
    {CGP_STAT_MEMORY_LEFT_BYTES, "left in shared memory", false},
    {CGP_STAT_SWAP_BYTES, "swap", false},
    {CGP_STAT_HUGETLB_BYTES, "huge pages", false},
    {CGP_STAT_PIDS, "threads", true},
    {CGP_STAT_IO_READ_BYTES, "read from disk", false},
    {CGP_STAT_IO_WRITE_BYTES, "written to disk", false},
    {CGP_STAT_CPU_PRESSURE_SOME_USEC, "waited for a CPU", false},
    {CGP_STAT_MEMORY_PRESSURE_SOME_USEC, "waited for memory", false},
    {CGP_STAT_IO_PRESSURE_SOME_USEC, "waited for I/O", false},
    {CGP_STAT_OOM_KILLS, "killed for memory", false},
    {CGP_STAT_FORKS_REFUSED, "forks refused", false},
};

// The memory limit is worth a line even when there is none; other defaults are not.
bool is_worth_showing(const Limit &limit) {
    switch (limit.key) {
    case CGP_LIMIT_MEMORY_MAX_BYTES:
        return true;
    case CGP_LIMIT_MEMORY_LOW_BYTES:
    case CGP_LIMIT_OOM_KILL_ALL:
        return limit.value != 0 && limit.value != CGP_UNLIMITED;
    case CGP_LIMIT_CPU_WEIGHT:
    case CGP_LIMIT_IO_WEIGHT:
        return limit.value != 100 && limit.value != CGP_UNLIMITED;
    case CGP_LIMIT_CPU_PERIOD_USEC:
        return false;
    default:
        return limit.value != CGP_UNLIMITED;
    }
}

std::string limit_text(const Reading &reading, const Limit &limit, Unit unit) {
    if (limit.value == CGP_UNLIMITED)
        return "no limit";
    if (const auto period = reading.limit_value(CGP_LIMIT_CPU_PERIOD_USEC);
        period && limit.key == CGP_LIMIT_CPU_QUOTA_USEC)
        return fmt::format("{}% of a CPU ({} of every {} usec)", limit.value * 100 / *period,
                           limit.value, *period);
    switch (unit) {
    case Unit::bytes:
        return adapter::size_text(limit.value);
    case Unit::list:
        return limit.list;
    case Unit::toggle:
        return "yes";
    default:
        return std::to_string(limit.value);
    }
}

void add_limit_rows(const Reading &reading, std::vector<Row> &rows) {
    for (const LimitFlag &flag : limit_flags())
        for (const Limit &limit : reading.limits)
            if (limit.key == flag.key && is_worth_showing(limit))
                rows.push_back(
                    {{fmt::format("  {} {}", std::string_view(flag.name).substr(2),
                                  flag.qualifier != Qualifier::none ? qualifier_text(limit) : "")},
                     {limit_text(reading, limit, flag.unit)}});
}

std::string statistic_text(const Reading &reading, uint32_t key, uint64_t value) {
    const std::string_view name = cgp_stat_name(key);
    std::string text = name.ends_with("_bytes")  ? adapter::size_text(value)
                       : name.ends_with("_usec") ? duration_text(value)
                                                 : std::to_string(value);
    text.insert(0, adapter::qualifier_of(reading.quality(key)));
    const uint64_t limit = reading.limit_value(CGP_LIMIT_MEMORY_MAX_BYTES).value_or(0);
    if (limit > 0 && (key == CGP_STAT_MEMORY_OWN_BYTES || key == CGP_STAT_MEMORY_OWN_PEAK_BYTES))
        text += fmt::format(" ({}% of the limit)", value * 100 / limit);
    return text;
}

std::vector<std::string> description(const Reading &reading, const Gpus &gpus) {
    std::vector<Row> rows{
        {{reading.target.job ? "Job" : "Group", Style::bold}, {reading.target.name(), Style::bold}},
        {{"  user"}, {reading.user.value_or("-")}},
        {{"  state"},
         {fmt::format("{}, {}", reading.state_name(),
                      counted(reading.pids.size(), "process", "processes"))}},
        {{"  cgroup"}, {reading.target.path}},
        heading_row({"Limits"})};
    add_limit_rows(reading, rows);
    if (gpus && !gpus->empty())
        rows.push_back({{"  GPUs"}, {join(*gpus, ",")}});
    rows.push_back(heading_row({"Use"}));
    for (const ShownStatistic &shown : shown_statistics)
        if (const auto value = reading.stat(shown.key);
            value && (*value > 0 || shown.shown_when_zero))
            rows.push_back(
                {{std::string("  ") + shown.label}, {statistic_text(reading, shown.key, *value)}});
    if (const auto &verdict = reading.verdict)
        rows.push_back({{"Verdict so far", Style::bold},
                        {fmt::format("{}: {}", verdict->name, verdict->sentence),
                         reading.was_hit() ? Style::bad : Style::good}});
    return table_lines(rows, "ll");
}

Target callers_job(const Tree &tree) {
    const auto holder = tree.holder_of(getpid());
    if (!holder || !holder->job)
        fail("this is not inside a job; name one that 'cgplugin ls' lists");
    return {holder->job, holder->job->path};
}

} // namespace

int show_command(const Arguments &arguments) {
    const Tree tree(arguments.root);
    const Target target = arguments.job.empty() ? callers_job(tree) : tree.find(arguments.job);
    const auto reading = read_target(tree, target);
    if (!reading)
        fail(fmt::format("there is no group {}; 'cgplugin ls' lists them", target.name()));
    const Gpus gpus =
        target.job ? scheduler_of(*target.job).gpus(tree, *target.job, target.path) : std::nullopt;
    if (arguments.json) {
        auto out = json_document();
        write_reading(out, *reading);
        print(finish(out.member("gpus", gpus).member("pids", reading->pids)));
    } else {
        print_lines(description(*reading, gpus));
    }
    return 0;
}

} // namespace cli
