#include "base/files.hpp"
#include "commands.hpp"
#include "common/text.hpp"
#include "reading.hpp"
#include "text.hpp"

#include <boost/filesystem/operations.hpp>
#include <fmt/format.h>

#include <set>

namespace cli {
namespace {

// Prometheus names carry their type and base unit: "_total" is a counter, and times are seconds.
struct Metric {
    uint32_t key;
    const char *name;
    const char *help;
};

constexpr Metric stat_metrics[] = {
    {CGP_STAT_CPU_USAGE_USEC, "cpu_seconds_total", "CPU time."},
    {CGP_STAT_CPU_USER_USEC, "cpu_user_seconds_total", "CPU time in user mode."},
    {CGP_STAT_CPU_SYSTEM_USEC, "cpu_system_seconds_total", "CPU time in the kernel."},
    {CGP_STAT_CPU_THROTTLED_USEC, "cpu_throttled_seconds_total", "Time held back by the quota."},
    {CGP_STAT_MEMORY_OWN_BYTES, "memory_own_bytes", "Anonymous, shared and locked memory."},
    {CGP_STAT_MEMORY_RESIDENT_BYTES, "memory_resident_bytes", "Own memory and mapped files."},
    {CGP_STAT_MEMORY_CACHE_BYTES, "memory_cache_bytes", "File cache."},
    {CGP_STAT_MEMORY_KERNEL_BYTES, "memory_kernel_bytes", "Kernel memory."},
    {CGP_STAT_MEMORY_CHARGED_BYTES, "memory_charged_bytes", "All that counts against the limit."},
    {CGP_STAT_MEMORY_PEAK_BYTES, "memory_peak_bytes", "Peak of charged memory, with file cache."},
    {CGP_STAT_MEMORY_OWN_PEAK_BYTES, "memory_own_peak_bytes", "Peak of own memory."},
    {CGP_STAT_MEMORY_RESIDENT_PEAK_BYTES, "memory_resident_peak_bytes", "Peak of resident memory."},
    {CGP_STAT_SWAP_BYTES, "swap_bytes", "Swap in use."},
    {CGP_STAT_HUGETLB_BYTES, "hugetlb_bytes", "Memory in huge pages."},
    {CGP_STAT_PAGE_FAULTS, "page_faults_total", "Page faults."},
    {CGP_STAT_MAJOR_FAULTS, "major_faults_total", "Page faults that waited for a disk."},
    {CGP_STAT_OOM_KILLS, "oom_kills_total", "Processes killed for lack of memory."},
    {CGP_STAT_PIDS, "threads", "Threads, as the pids limit counts them."},
    {CGP_STAT_FORKS_REFUSED, "forks_refused_total", "Forks refused at the pids limit."},
    {CGP_STAT_IO_READ_BYTES, "io_read_bytes_total", "Bytes read from disks."},
    {CGP_STAT_IO_WRITE_BYTES, "io_written_bytes_total", "Bytes written to disks."},
    {CGP_STAT_IO_READS, "io_reads_total", "Reads from disks."},
    {CGP_STAT_IO_WRITES, "io_writes_total", "Writes to disks."},
    {CGP_STAT_CPU_PRESSURE_SOME_USEC, "cpu_pressure_some_seconds_total",
     "Time in which some process waited for a CPU."},
    {CGP_STAT_MEMORY_PRESSURE_SOME_USEC, "memory_pressure_some_seconds_total",
     "Time in which some process waited for memory."},
    {CGP_STAT_MEMORY_PRESSURE_FULL_USEC, "memory_pressure_full_seconds_total",
     "Time in which all processes waited for memory."},
    {CGP_STAT_IO_PRESSURE_SOME_USEC, "io_pressure_some_seconds_total",
     "Time in which some process waited for I/O."},
    {CGP_STAT_IO_PRESSURE_FULL_USEC, "io_pressure_full_seconds_total",
     "Time in which all processes waited for I/O."},
};

constexpr Metric limit_metrics[] = {
    {CGP_LIMIT_MEMORY_MAX_BYTES, "memory_limit_bytes", "Effective memory limit."},
    {CGP_LIMIT_SWAP_MAX_BYTES, "swap_limit_bytes", "Effective swap limit."},
    {CGP_LIMIT_PIDS_MAX, "threads_limit", "Effective pids limit."},
};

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

// `value_of` gives "" for a statistic that is absent, which gets no series.
template <class Function>
std::string family(const std::vector<Reading> &jobs, std::string_view name, const char *help,
                   Function value_of) {
    std::string series;
    for (const Reading &job : jobs)
        if (const std::string value = value_of(job); !value.empty())
            series += fmt::format("cgplugin_job_{}{{{}{}}} {}\n", name, job_labels(job.target),
                                  name == "info" ? info_labels(job) : "", value);
    if (series.empty())
        return "";
    return fmt::format("# HELP cgplugin_job_{0} {1}\n# TYPE cgplugin_job_{0} {2}\n{3}", name, help,
                       name.ends_with("_total") ? "counter" : "gauge", series);
}

std::string exposition(std::vector<Reading> jobs, std::optional<uint64_t> left) {
    // Names that are not UTF-8 can come out alike, and one repeated series spoils the whole file.
    std::set<std::string> seen;
    std::erase_if(jobs,
                  [&](const Reading &job) { return !seen.insert(job_labels(job.target)).second; });

    std::string text = fmt::format(
        "# HELP cgplugin_jobs Jobs on this node.\n# TYPE cgplugin_jobs gauge\ncgplugin_jobs {}\n",
        jobs.size());
    if (left)
        text += fmt::format("# HELP {0} Shared memory whose cgroup is empty or removed.\n"
                            "# TYPE {0} gauge\n{0} {1}\n",
                            "cgplugin_memory_left_bytes", *left);
    text += family(jobs, "info", "The job's user, state and verdict so far.",
                   [](const Reading &) { return "1"; });
    text += family(jobs, "processes", "Processes.",
                   [](const Reading &job) { return value_text(job.pids.size()); });
    text += family(jobs, "cpu_limit_cpus", "CPUs granted, by cpuset and quota.",
                   [](const Reading &job) {
                       const auto cpus = job.granted_cpus();
                       return cpus ? fmt::format("{}", *cpus) : "";
                   });
    for (const Metric &metric : limit_metrics)
        text += family(jobs, metric.name, metric.help,
                       [&](const Reading &job) { return value_text(job.limit_value(metric.key)); });
    for (const Metric &metric : stat_metrics)
        text += family(jobs, metric.name, metric.help, [&](const Reading &job) {
            return value_text(job.stat(metric.key), metric.name);
        });
    return text;
}

std::string as_json(const std::vector<Reading> &jobs, std::optional<uint64_t> left) {
    auto out = json_document();
    out.member("memory_left_bytes", left).key("jobs").begin_array();
    for (const Reading &job : jobs) {
        write_reading(out.begin_object(), job);
        out.end();
    }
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
