// Jobs that nobody supervises any more, as far as that shows without asking a scheduler.
#include "doctor/finding.hpp"
#include "system.hpp"
#include "text.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <thread>

namespace cli::doctor {
namespace {

std::vector<std::string> suspects(const Tree &tree) {
    std::vector<std::string> found;
    for (const Job &job : tree.jobs())
        if (const char *reason = scheduler_of(job).orphan_symptom(tree, job))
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
