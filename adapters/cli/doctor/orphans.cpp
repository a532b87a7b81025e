// Jobs that nobody supervises any more, as far as that shows without asking a scheduler.
#include "doctor/finding.hpp"
#include "system.hpp"
#include "text.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <set>
#include <thread>

namespace cli::doctor {
namespace {

bool is_empty(const Tree &tree, const Job &job) {
    const adapter::Group group = tree.open(job.path);
    uint32_t state = 0;
    return group && cgp_group_state(group.get(), &state, nullptr) == CGP_OK &&
           (state & CGP_STATE_POPULATED) == 0;
}

// What is wrong with the job; null if nothing is.
const char *symptom(const Tree &tree, const Job &job, const std::set<std::string> &stepd_jobs) {
    if (job.scheduler == "slurm")
        return stepd_jobs.contains(job.id) ? nullptr : "no slurmstepd";
    if (job.scheduler == "run") {
        const auto pid = whole_number(job.id.substr(0, job.id.find('-'))).value_or(0);
        return process_name(static_cast<int32_t>(pid)).empty() ? "its cgplugin is gone" : nullptr;
    }
    if (job.scheduler == "pbs" && job.id.ends_with(".orphan"))
        return "given up by the hook";
    return job.scheduler == "pbs" && is_empty(tree, job) ? "no process" : nullptr;
}

std::vector<std::string> suspects(const Tree &tree) {
    const std::vector<Job> jobs = tree.jobs();
    std::set<std::string> stepd_jobs;
    for (const int32_t pid : daemons_named("slurmstepd"))
        stepd_jobs.insert(stepd_job(pid).value_or(""));
    std::vector<std::string> found;
    for (const Job &job : jobs)
        if (const char *reason = symptom(tree, job, stepd_jobs))
            found.push_back(fmt::format("{} ({})", job.name(), reason));
    return found;
}

} // namespace

Finding check_orphans(const Tree &tree) {
    // Under hidepid a user sees no slurmstepd, and every job would look abandoned.
    if (geteuid() != 0 && process_name(1).empty())
        return {"orphans", Status::skipped, "only root sees every process here"};
    std::vector<std::string> orphans = suspects(tree);
    if (!orphans.empty()) {
        // A job that is starting or ending looks the same for a moment.
        std::this_thread::sleep_for(std::chrono::seconds(2));
        const std::vector<std::string> later = suspects(tree);
        std::erase_if(orphans, [&](const std::string &orphan) {
            return std::find(later.begin(), later.end(), orphan) == later.end();
        });
    }
    if (orphans.empty())
        return {"orphans", Status::ok, "none"};
    return {"orphans", Status::warning, join_some(orphans),
            "If the scheduler no longer lists them, remove each with 'cgplugin destroy JOB'."};
}

} // namespace cli::doctor
