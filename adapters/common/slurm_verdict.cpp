#include "common/slurm_verdict.hpp"

#include "common/handles.hpp"
#include "common/text.hpp"

#include <fmt/format.h>

namespace adapter {
namespace {

constexpr const char *request_more = "request more with --mem or --mem-per-cpu, or use less";

std::optional<uint64_t> own_limit(cgp_group *group, uint32_t key) {
    return limit_of(read_limits(group, CGP_READ_OWN, {key}).get(), key);
}

uint64_t sampled(cgp_group *group, uint32_t key) {
    return statistic(sample_keys(group, {key}).get(), key).value_or(0);
}

struct RequestedLimit {
    const char *owner; // "job" or "step"
    uint64_t bytes;
};

// The memory limit on the cgroup `path`, if that is where Slurm sets the job's or a step's.
std::optional<RequestedLimit> requested_limit(cgp_group *job, const std::string &path) {
    const std::string job_path = text(cgp_group_cgroup_path, job, CGP_CONTROLLER_MEMORY);
    const auto of_job = own_limit(job, CGP_LIMIT_MEMORY_MAX_BYTES);
    if (path == job_path && of_job)
        return RequestedLimit{"job", *of_job};
    if (!path.starts_with(job_path + "/step_"))
        return std::nullopt;
    const std::string relative = path.substr(job_path.size() + 1);
    std::string_view below_step = relative;
    cgp::take_until(below_step, '/');
    if (!below_step.empty() && below_step != "user")
        return std::nullopt;
    const Group step = make_unless_gone<Group>(cgp_group_open, job, relative.c_str());
    const auto of_step = step ? own_limit(step.get(), CGP_LIMIT_MEMORY_MAX_BYTES) : std::nullopt;
    if (!of_step)
        return std::nullopt;
    // A step that asks for nothing of its own gets all of the job's.
    return RequestedLimit{of_step == of_job ? "job" : "step", *of_step};
}

std::string describe_kills(cgp_group *group, cgp_group *job, RequestedLimit limit, bool certain) {
    const uint64_t kills = sampled(group, CGP_STAT_OOM_KILLS);
    const uint64_t left = sampled(job, CGP_STAT_MEMORY_LEFT_BYTES);
    return fmt::format(
        "{} killed for lack of memory{} at the {}'s memory limit of {}{}: {}.",
        kills > 1 ? fmt::format("{} processes were", kills) : "A process was",
        certain ? "" : ", probably", limit.owner, size_text(limit.bytes),
        left < limit.bytes / 10 || std::string_view(limit.owner) != "job"
            ? ""
            : fmt::format(", of which shared memory (as in /dev/shm) holds {}", size_text(left)),
        request_more);
}

} // namespace

JobVerdict library_verdict(cgp_group *group) {
    return verdict_of(make<Verdict>(cgp_group_verdict, group).get());
}

JobVerdict slurm_verdict(cgp_group *group, cgp_group *job) {
    return in_slurms_words(library_verdict(group), group, job);
}

JobVerdict in_slurms_words(JobVerdict verdict, cgp_group *group, cgp_group *job) {
    if (verdict.code == CGP_VERDICT_PIDS_LIMIT && !verdict.certain &&
        own_limit(job, CGP_LIMIT_PIDS_MAX))
        verdict.sentence = "The job's limit on processes refused a fork, in this step or another: "
                           "start fewer processes and threads, or ask for a higher limit.";
    const auto limit = verdict.group.empty() ? std::nullopt : requested_limit(job, verdict.group);
    if (!limit)
        return verdict;
    if (verdict.code != CGP_VERDICT_MEMORY_STARVED) {
        verdict.code = CGP_VERDICT_OOM_LIMIT;
        verdict.name = "oom_limit";
        verdict.sentence = describe_kills(group, job, *limit, verdict.certain);
    } else if (verdict.sentence.find(verdict.group) != std::string::npos) {
        // The library names a group only to say that others fill it: here, the job's other steps.
        verdict.sentence = fmt::format("The step mostly waits for memory, because the job's steps "
                                       "together fill its limit of {}: {}.",
                                       size_text(limit->bytes), request_more);
    } else {
        verdict.sentence += " Memory is requested with --mem or --mem-per-cpu.";
    }
    return verdict;
}

} // namespace adapter
