#include "base/files.hpp"
#include "commands.hpp"
#include "jobstats.hpp"
#include "limit_flags.hpp"
#include "prometheus.hpp"
#include "statistics.hpp"

#include <boost/filesystem/operations.hpp>

#include <span>

namespace cli {
namespace {

using namespace prometheus;

// "job" is Prometheus's own label. The cgroup tells apart one job's parts under several slurmd.
std::string job_labels(const Target &target) {
    return labels(
        {{"scheduler", target.job->scheduler}, {"jobid", target.job->id}, {"cgroup", target.path}});
}

void write_node(std::string &text, const char *name, const char *help,
                std::optional<uint64_t> value) {
    if (value)
        text += fmt::format("{}{} {}\n", heading(name, help), name, *value);
}

template <class Item>
void write_statistics(std::string &text, const Series<Item> &series,
                      std::span<const StatisticRow> rows) {
    for (const StatisticRow &row : rows)
        series.write(text, row.metric, row.help,
                     [&](const Item &item) { return value_text(item.stat(row.key), row.metric); });
}

std::string exposition(const std::vector<Reading> &readings, std::optional<uint64_t> left) {
    constexpr const char *prefix = "cgplugin_job_";
    Series<const Reading &> jobs(prefix);
    Series<const Reading &> job_info(prefix);
    Series<Gpu> gpus(prefix);
    Series<Gpu> gpu_info(prefix);
    for (const Reading &job : readings) {
        const std::string of_job = job_labels(job.target);
        if (!jobs.add(job, of_job))
            continue;
        job_info.add(job, labels({{"user", job.user().value_or("")},
                                  {"state", job.state_name()},
                                  {"verdict", job.verdict ? job.verdict->name : ""}},
                                 of_job));
        for (const Gpu &gpu : job.gpus())
            if (const auto of_gpu = labels({{"gpu", gpu.label(CGP_GPU_ID)}}, of_job);
                gpus.add(gpu, of_gpu))
                gpu_info.add(gpu, labels({{"model", gpu.label(CGP_GPU_MODEL)},
                                          {"minor", gpu.label(CGP_GPU_MINOR)}},
                                         of_gpu));
    }

    std::string text;
    write_node(text, "cgplugin_jobs", "Jobs on this node.", jobs.size());
    write_node(text, "cgplugin_memory_left_bytes",
               "Shared memory whose cgroup is empty or removed.", left);
    const auto one = [](const auto &) { return "1"; };
    job_info.write(text, "info", "The job's user, state and verdict so far.", one);
    jobs.write(text, "processes", "Processes.",
               [](const Reading &job) { return value_text(job.pids.size()); });
    jobs.write(text, "cpu_limit_cpus", "CPUs granted, by cpuset and quota.",
               [](const Reading &job) { return fraction_text(job.granted_cpus()); });
    for (const LimitFlag &flag : limit_flags())
        if (flag.metric != nullptr)
            jobs.write(text, flag.metric, fmt::format("Effective {} limit.", flag.label()),
                       [&](const Reading &job) { return value_text(job.limit_value(flag.key)); });
    write_statistics(text, jobs, statistic_rows);
    jobs.write(text, "gpus", "GPUs whose use is counted.",
               [](const Reading &job) { return value_text(job.stat(CGP_STAT_GPUS)); });
    gpu_info.write(text, "gpu_info", "The GPU's model and minor device number.", one);
    write_statistics(text, gpus, gpu_statistic_rows);
    return text;
}

Detail exposition_detail(bool jobstats) {
    std::vector<uint32_t> limits{CGP_LIMIT_CPUS, CGP_LIMIT_CPU_QUOTA_USEC,
                                 CGP_LIMIT_CPU_PERIOD_USEC};
    for (const LimitFlag &flag : limit_flags())
        if (flag.metric != nullptr)
            limits.push_back(flag.key);
    std::vector<uint32_t> stats = jobstats ? jobstats_statistics() : std::vector<uint32_t>();
    stats.push_back(CGP_STAT_GPUS);
    for (const StatisticRow &row : statistic_rows)
        stats.push_back(row.key);
    return overview(std::move(stats), std::move(limits));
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
        const Tree tree(arguments.root, CGP_CONTROLLERS_DEFAULT & ~CGP_CONTROLLER_DEVICES);
        const auto jobs =
            read_jobs(tree, arguments.json ? Detail() : exposition_detail(arguments.jobstats));
        const auto left = left_shared_memory(tree);
        if (arguments.json)
            return as_json(jobs, left);
        return exposition(jobs, left) + (arguments.jobstats ? jobstats_series(jobs) : "");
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
