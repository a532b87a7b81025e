// The Standard Workload Format: 18 numbers for each job, -1 for unknown, comments after ';'.
#include "mcfloat/scan.hpp"
#include "mcfloat/simulate/workload.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <stdexcept>

namespace mcfloat::sim {
namespace {

enum Field : uint8_t { submit = 1, runtime = 3, allocated = 4, requested = 7, field_count = 18 };
using Fields = std::vector<std::string_view>;

int64_t number(const Fields &fields, Field field) {
    const std::string_view text = fields[field];
    double value = 0;
    const char *end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value);
    if (error != std::errc() || stop != end || !std::isfinite(value) || std::abs(value) > 1e12)
        throw std::invalid_argument(fmt::format(
            "field {} is '{}': write a number, or -1 if unknown", field + 1, cgp::printable(text)));
    return std::llround(value);
}

struct Tally {
    size_t jobs = 0, skipped = 0, cut = 0;
};

void add_job(const Fields &fields, int64_t job_width, std::vector<Job> &jobs, Tally &tally) {
    if (fields.size() != field_count)
        throw std::invalid_argument(
            fmt::format("the line has {} fields, where a job has 18, separated by blanks; begin "
                        "comments with ';'",
                        fields.size()));
    const Job job{number(fields, submit), number(fields, runtime),
                  number(fields, number(fields, allocated) > 0 ? allocated : requested)};
    // Jobs cancelled in the queue have no run time.
    if (job.submit < 0 || job.runtime <= 0 || job.slots <= 0) {
        ++tally.skipped;
        return;
    }
    const int64_t pieces = (job.slots + job_width - 1) / job_width;
    if (jobs.size() + static_cast<size_t>(pieces) > max_jobs)
        throw std::invalid_argument(
            fmt::format("the trace has more than the limit of {} jobs: use a part", max_jobs));
    ++tally.jobs;
    tally.cut += pieces > 1 ? 1 : 0;
    for (int64_t left = job.slots; left > 0; left -= job_width)
        jobs.push_back({job.submit, job.runtime, std::min(left, job_width)});
}

} // namespace

Workload read_swf(std::string_view text, std::string_view origin, int64_t job_width) {
    Workload workload;
    Tally tally;
    for (size_t line_number = 1; !text.empty(); ++line_number) {
        std::string_view line = take_until(text, '\n');
        const Fields fields = cgp::split(take_until(line, ';'), " \t\r\v\f");
        try {
            if (!fields.empty())
                add_job(fields, job_width, workload.jobs, tally);
        } catch (const std::invalid_argument &error) {
            throw std::invalid_argument(
                fmt::format("{}:{}: {}", origin, line_number, error.what()));
        }
    }
    if (workload.jobs.empty())
        throw std::invalid_argument(
            fmt::format("{} has no job with a submit time, a run time and processors", origin));

    std::ranges::stable_sort(workload.jobs, {}, &Job::submit);
    const int64_t start = workload.jobs.front().submit;
    for (Job &job : workload.jobs) {
        job.submit -= start;
        workload.duration = std::max(workload.duration, job.submit + job.runtime);
    }
    if (workload.duration > max_duration)
        throw std::invalid_argument(
            fmt::format("{} spans more than ten years: check that its times are seconds", origin));
    workload.description =
        fmt::format("a trace of {} jobs, of which {} were cut into pieces of {} slots; {} more had "
                    "no time or size and were skipped",
                    tally.jobs, tally.cut, job_width, tally.skipped);
    return workload;
}

} // namespace mcfloat::sim
