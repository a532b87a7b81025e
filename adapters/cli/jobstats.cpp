#include "jobstats.hpp"

#include "prometheus.hpp"
#include "statistics.hpp"

namespace cli {
namespace {

using namespace prometheus;

// Jobstats takes the sum of rss and shmem for the memory that a job uses.
constexpr StatisticRow job_rows[] = {
    {CGP_STAT_CPU_USER_USEC, "cpu_user_seconds", "CPU time in user mode."},
    {CGP_STAT_CPU_SYSTEM_USEC, "cpu_system_seconds", "CPU time in the kernel."},
    {CGP_STAT_CPU_USAGE_USEC, "cpu_total_seconds", "CPU time."},
    {CGP_STAT_MEMORY_ANON_BYTES, "memory_rss_bytes", "Anonymous memory."},
    {CGP_STAT_MEMORY_SHMEM_BYTES, "memory_shmem_bytes", "Shared memory."},
    {CGP_STAT_MEMORY_CHARGED_BYTES, "memory_used_bytes", "All that counts against the limit."},
};

constexpr StatisticRow gpu_rows[] = {
    {CGP_STAT_GPU_UTILIZATION_PERCENT, "duty_cycle", "The job's utilisation, in percent."},
    {CGP_STAT_GPU_MEMORY_BYTES, "memory_used_bytes", "The job's memory on the GPU."},
    {CGP_STAT_GPU_MEMORY_TOTAL_BYTES, "memory_total_bytes", "Memory that the GPU has."},
};

struct JobGpu {
    const Reading &job;
    Gpu gpu;
};

// No label names the scheduler, so a `run` would pass for the job whose number is its pid.
bool is_schedulers(const Job &job) {
    const Scheduler *scheduler = &scheduler_of(job);
    return scheduler != &run_scheduler() && scheduler != &manual_scheduler();
}

void write_jobs(std::string &text, const Series<const Reading &> &jobs) {
    for (const StatisticRow &row : job_rows)
        jobs.write(text, row.metric, row.help,
                   [&](const Reading &job) { return value_text(job.stat(row.key), row.metric); });
    jobs.write(text, "cpus", "CPUs granted.",
               [](const Reading &job) { return fraction_text(job.granted_cpus()); });
    jobs.write(text, "memory_total_bytes", "The memory limit.", [](const Reading &job) {
        return value_text(job.limit_value(CGP_LIMIT_MEMORY_MAX_BYTES));
    });
    jobs.write(text, "memory_cache_bytes", "File cache and shared memory.", [](const Reading &job) {
        const auto cache = job.stat(CGP_STAT_MEMORY_CACHE_BYTES);
        return cache ? value_text(*cache + job.stat(CGP_STAT_MEMORY_SHMEM_BYTES).value_or(0)) : "";
    });
    jobs.write(text, "memory_fail_count", "OOM events; on cgroup v1, hits of the memory limit.",
               [](const Reading &job) {
                   const auto events = job.stat(CGP_STAT_OOM_EVENTS);
                   return value_text(events ? events : job.stat(CGP_STAT_MEMORY_LIMIT_HITS));
               });
    jobs.write(text, "uid", "The job's user.",
               [](const Reading &job) { return value_text(job.uid); });
}

void write_gpus(std::string &text, const Series<JobGpu> &gpus) {
    for (const StatisticRow &row : gpu_rows)
        gpus.write(text, row.metric, row.help,
                   [&](const JobGpu &each) { return value_text(each.gpu.stat(row.key)); });
    // Without GPU_EXPORTER_JOBID, Jobstats finds a job's GPUs by this value.
    gpus.write(text, "jobId", "The job that has the GPU.", [](const JobGpu &each) {
        return value_text(whole_number(each.job.target.job->id));
    });
    gpus.write(text, "jobUid", "The user of that job.",
               [](const JobGpu &each) { return value_text(each.job.uid); });
}

} // namespace

std::vector<uint32_t> jobstats_statistics() {
    std::vector<uint32_t> keys{CGP_STAT_MEMORY_CACHE_BYTES, CGP_STAT_OOM_EVENTS,
                               CGP_STAT_MEMORY_LIMIT_HITS, CGP_STAT_GPUS};
    for (const StatisticRow &row : job_rows)
        keys.push_back(row.key);
    return keys;
}

std::string jobstats_series(const std::vector<Reading> &readings) {
    Series<const Reading &> jobs("cgroup_");
    Series<JobGpu> gpus("nvidia_gpu_");
    for (const Reading &job : readings) {
        if (!is_schedulers(*job.target.job))
            continue;
        // Its queries ask for step="" and task="", which is to say that there are no such labels.
        const std::string of_job = labels({{"jobid", job.target.job->id}});
        jobs.add(job, of_job);
        // It tells a GPU's series from a job's by the minor number.
        for (const Gpu &gpu : job.gpus())
            if (*gpu.label(CGP_GPU_MINOR) != '\0')
                gpus.add({job, gpu}, labels({{"userid", value_text(job.uid)},
                                             {"minor_number", gpu.label(CGP_GPU_MINOR)},
                                             {"uuid", gpu.label(CGP_GPU_ID)},
                                             {"name", gpu.label(CGP_GPU_MODEL)}},
                                            of_job));
    }
    std::string text;
    write_jobs(text, jobs);
    write_gpus(text, gpus);
    return text;
}

} // namespace cli
