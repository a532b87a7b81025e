#include "pam/choice.hpp"

#include "common/proc.hpp"
#include "common/schedulers/table.hpp"
#include "pam/connection.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

namespace adapter::pam {
namespace {

void collect(const CgroupTree &tree, const std::string &path, std::vector<Job> &jobs) {
    for (const std::string &name : tree.children(path)) {
        const std::string child = cgp::join(path, name);
        if (const auto job = job_in_known_layout(child))
            jobs.push_back(*job);
        else if (leads_to_jobs(child))
            collect(tree, child, jobs);
    }
}

// This only spares asking the scheduler about every job on the node. Processes prove no ownership:
// a job may have none yet, and su or sudo can start anybody's.
bool is_plainly_anothers(const CgroupTree &tree, const Job &job, uint32_t user) {
    bool others = false;
    for (const int32_t pid : tree.pids(job.path)) {
        const uint32_t found = process_user(pid).value_or(0);
        if (found == user)
            return false;
        others = others || found != 0;
    }
    return others;
}

std::string why_not(const Job &job, JobState state) {
    return fmt::format("your job {} {}", job.id,
                       state == JobState::starting    ? "is still starting; try again shortly"
                       : state == JobState::suspended ? "is suspended; try again once it is resumed"
                                                      : "is ending");
}

std::vector<Job> running_jobs(const CgroupTree &tree, uint32_t user, const Log &log) {
    std::vector<Job> all;
    collect(tree, tree.root_path(), all);
    std::vector<Job> running;
    std::string reason;
    bool failed = false;
    for (Job &job : all) {
        try {
            if (is_plainly_anothers(tree, job, user))
                continue;
            scheduler_of(job).identify(tree, job);
            const auto status = scheduler_of(job).status(tree, job);
            if (status && status->owner == user && status->state == JobState::running)
                running.push_back(job);
            else if (status && status->owner == user)
                reason = why_not(job, status->state);
        } catch (const cgp::Error &failure) {
            log(fmt::format("passing over {}: {}", job.name(), failure.what()));
            failed = failed || failure.code() != CGP_E_GONE;
        }
    }
    if (!running.empty())
        return running;
    if (reason.empty() && failed)
        reason = "the scheduler did not say whether you have a job on this node; try again, or "
                 "tell the administrator";
    throw Refusal(reason.empty() ? "you have no job on this node" : reason);
}

// Keeps the jobs that fit, unless none does. True if that leaves one.
template <class Predicate>
bool narrow(std::vector<Job> &jobs, Predicate fits) {
    std::vector<Job> kept;
    std::ranges::copy_if(jobs, std::back_inserter(kept), fits);
    if (!kept.empty())
        jobs = std::move(kept);
    return jobs.size() == 1;
}

std::vector<std::string> callers(const CgroupTree &tree, const std::vector<Job> &jobs,
                                 const Connection &connection, const Log &log) {
    std::vector<std::string> paths;
    for (const Scheduler *scheduler : schedulers()) {
        std::vector<Job> its = jobs;
        std::erase_if(its, [&](const Job &job) { return job.scheduler != scheduler->name(); });
        if (its.empty())
            continue;
        try {
            for (std::string &path : scheduler->callers(tree, its, connection))
                paths.push_back(std::move(path));
        } catch (const std::runtime_error &failure) {
            log(fmt::format("cannot tell which job the connection is from: {}", failure.what()));
        }
    }
    return paths;
}

// The kernel numbers the cgroups of a tree as they are made. Their times say less: a directory gets
// them when it is first looked at. Job numbers follow the order of submission.
uint64_t order_of_creation(const CgroupTree &tree, const Job &job) {
    const Group group = tree.open(job.path);
    for (uint32_t bit = CGP_CONTROLLER_MEMORY; group && bit <= CGP_CONTROLLER_UNIFIED; bit <<= 1U)
        if (struct stat status{};
            has_controllers(group.get(), bit) &&
            stat(text(cgp_group_directory, group.get(), bit).c_str(), &status) == 0)
            return status.st_ino;
    return 0;
}

} // namespace

Choice choose_job(const CgroupTree &tree, uint32_t user,
                  const std::optional<Connection> &connection, const Log &log) {
    std::vector<Job> jobs = running_jobs(tree, user, log);
    if (jobs.size() == 1)
        return {jobs.front(), "the user's only running job"};

    const auto own_cgroups = process_cgroups(getpid());
    const auto holds_login = [&](const Job &job) {
        return std::ranges::any_of(own_cgroups,
                                   [&](const auto &path) { return cgp::within(path, job.path); });
    };
    if (narrow(jobs, holds_login))
        return {jobs.front(), "an earlier module chose it"};

    if (connection) {
        const auto paths = callers(tree, jobs, *connection, log);
        if (narrow(jobs, [&](const Job &job) { return std::ranges::count(paths, job.path) > 0; }))
            return {jobs.front(), "the scheduler traces the connection to it"};
        const auto socket = client_socket(*connection);
        const auto holds_socket = [&](const Job &job) {
            return socket && std::ranges::any_of(tree.pids(job.path), [&](int32_t pid) {
                       return process_sockets(pid).contains(*socket);
                   });
        };
        if (narrow(jobs, holds_socket))
            return {jobs.front(), "it holds the client's socket"};
    }
    const auto order = [&](const Job &job) { return order_of_creation(tree, job); };
    return {*std::ranges::max_element(jobs, {}, order), "the user's newest job"};
}

void require_running(const CgroupTree &tree, const Job &job, uint32_t user) {
    const auto status = scheduler_of(job).status(tree, job);
    if (!status || status->owner != user)
        throw Refusal(why_not(job, JobState::ending));
    if (status->state != JobState::running)
        throw Refusal(why_not(job, status->state));
}

} // namespace adapter::pam
