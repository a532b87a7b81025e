#include "base/files.hpp"
#include "commands.hpp"
#include "limit_flags.hpp"
#include "reading.hpp"
#include "statistics.hpp"

#include <boost/filesystem/operations.hpp>

#include <set>

namespace cli {
namespace {

std::string label(const char *name, const std::string &value) {
    std::string text;
    for (const char letter : cgp::valid_utf8(value)) {
        if (letter == '\\' || letter == '"' || letter == '\n')
            text += '\\';
        text += letter == '\n' ? 'n' : letter;
    }
    return fmt::format("{}=\"{}\"", name, text);
}

// "job" is Prometheus's own label. The cgroup tells apart one job's parts under several slurmd.
std::string job_labels(const Target &target) {
    return join({label("scheduler", target.job ? target.job->scheduler : ""),
                 label("jobid", target.job ? target.job->id : ""), label("cgroup", target.path)},
                ",");
}

std::string value_text(std::optional<uint64_t> value, std::string_view metric = "") {
    if (!value)
        return "";
    if (metric.ends_with("_seconds_total"))
        return fmt::format("{}.{:06}", *value / 1'000'000, *value % 1'000'000);
    return std::to_string(*value);
}

std::string info_labels(const Reading &job) {
    return fmt::format(",{},{},{}", label("user", job.user.value_or("")),
                       label("state", job.state_name()),
                       label("verdict", job.verdict ? job.verdict->name : ""));
}

std::string heading(const std::string &name, std::string_view help) {
    return fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help,
                       name.ends_with("_total") ? "counter" : "gauge");
}

std::string node_family(const std::string &name, const char *help, std::optional<uint64_t> value) {
    return value ? fmt::format("{}{} {}\n", heading(name, help), name, *value) : "";
}

// `value_of` gives "" for a statistic that is absent, which gets no series.
template <class Function>
std::string family(const std::vector<Reading> &jobs, const std::string &name, std::string_view help,
                   Function value_of) {
    std::string series;
    for (const Reading &job : jobs)
        if (const std::string value = value_of(job); !value.empty())
            series += fmt::format("cgplugin_job_{}{{{}{}}} {}\n", name, job_labels(job.target),
                                  name == "info" ? info_labels(job) : "", value);
    return series.empty() ? "" : heading("cgplugin_job_" + name, help) + series;
}

std::string exposition(std::vector<Reading> jobs, std::optional<uint64_t> left) {
    // Names that are not UTF-8 can come out alike, and one repeated series spoils the whole file.
    std::set<std::string> seen;
    std::erase_if(jobs,
                  [&](const Reading &job) { return !seen.insert(job_labels(job.target)).second; });

    std::string text = node_family("cgplugin_jobs", "Jobs on this node.", jobs.size());
    text += node_family("cgplugin_memory_left_bytes",
                        "Shared memory whose cgroup is empty or removed.", left);
    text += family(jobs, "info", "The job's user, state and verdict so far.",
                   [](const Reading &) { return "1"; });
    text += family(jobs, "processes", "Processes.",
                   [](const Reading &job) { return value_text(job.pids.size()); });
    text += family(jobs, "cpu_limit_cpus", "CPUs granted, by cpuset and quota.",
                   [](const Reading &job) {
                       const auto cpus = job.granted_cpus();
                       return cpus ? fmt::format("{}", *cpus) : "";
                   });
    for (const LimitFlag &flag : limit_flags())
        if (flag.metric != nullptr)
            text +=
                family(jobs, flag.metric, fmt::format("Effective {} limit.", flag.label()),
                       [&](const Reading &job) { return value_text(job.limit_value(flag.key)); });
    for (const StatisticRow &row : statistic_rows)
        text += family(jobs, row.metric, row.help, [&](const Reading &job) {
            return value_text(job.stat(row.key), row.metric);
        });
    return text;
}

std::string as_json(const std::vector<Reading> &jobs, std::optional<uint64_t> left) {
    auto out = json_document();
    out.member("memory_left_bytes", left).key("jobs").begin_array();
    for (const Reading &job : jobs)
        write_reading(out.begin_object(), job).end();
    return finish(out.end());
}

} // namespace

int metrics_command(const Arguments &arguments) {
    const auto collect = [&] {
        const Tree tree(arguments.root);
        auto jobs = read_jobs(tree);
        const auto left = left_shared_memory(tree);
        return arguments.json ? as_json(jobs, left) : exposition(std::move(jobs), left);
    };
    if (arguments.output.empty() || arguments.output == "-") {
        print(collect());
        return 0;
    }
    try {
        cgp::replace_file(arguments.output, collect(), {.durable = false});
    } catch (const std::exception &) {
        // Prometheus would go on taking the last run's statistics for current ones.
        boost::system::error_code ignored;
        if (is_regular_file(boost::filesystem::symlink_status(arguments.output, ignored)))
            boost::filesystem::remove(arguments.output, ignored);
        throw;
    }
    return 0;
}

} // namespace cli
