// The events that put processes into a job's group, and those that end it.
#include "events/handlers.hpp"
#include "events/job.hpp"
#include "events/state.hpp"
#include "events/usage.hpp"
#include "rules/words.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <pwd.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

namespace pbs {
namespace {

using adapter::call;
using adapter::Failure;

uid_t owner_of_job(const Event &event) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): the hook's process has one thread
    const passwd *user = getpwnam(event.user.c_str());
    if (!user)
        throw Failure(CGP_E_INVALID,
                      fmt::format("the job's user \"{}\" is unknown on this host", event.user));
    return user->pw_uid;
}

bool holds(cgp_group *group, int32_t pid) {
    uint32_t inside = 0;
    call(cgp_group_contains, group, pid, &inside);
    return inside != 0;
}

void require_inside(cgp_group *group, int32_t pid) {
    if (!holds(group, pid))
        throw Failure(CGP_E_SYSTEM, fmt::format("process {} did not enter the job's group", pid));
}

bool another_job_has_part_of(pid_t session, const RunningJob &job) {
    const auto pids = adapter::array<int32_t>(cgp_group_pids, job.tree.jobs(), 0U);
    const auto own = adapter::array<int32_t>(cgp_group_pids, job.group.get(), 0U);
    return std::any_of(pids.begin(), pids.end(), [&](int32_t pid) {
        return !std::binary_search(own.begin(), own.end(), pid) && getsid(pid) == session;
    });
}

// Mom takes vmem for address space, but with memsw it means memory and swap.
void limit_address_space(const Event &event) {
    const rlim_t bytes = event.pvmem.empty() ? 0 : parse_size(event.pvmem);
    const rlimit limit{bytes > 0 ? bytes : RLIM_INFINITY, bytes > 0 ? bytes : RLIM_INFINITY};
    if (prlimit(event.pid, RLIMIT_AS, &limit, nullptr) != 0)
        adapter::fail_errno("set RLIMIT_AS of process", std::to_string(event.pid));
}

// The path may lie where the job's user can replace it, and this process is root's.
void append_to_stderr(const Event &event, const std::string &line) {
    const std::string &path = event.stderr_path;
    const adapter::Descriptor file(
        open(path.c_str(), O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    struct stat status {};
    if (!file || fstat(file.get(), &status) != 0)
        adapter::fail_errno("open the job's standard error", path);
    if (!S_ISREG(status.st_mode) || status.st_uid != owner_of_job(event))
        throw Failure(CGP_E_INVALID,
                      fmt::format("{} is not a file of the job's user, so it is left alone", path));
    adapter::write_all(file.get(), line + "\n", path);
}

adapter::Outcome finish(const Event &event, const Terms &terms, Reply &reply) {
    const auto lock = lock_host(event, terms.lock_file);
    const auto tree = Tree::find(terms);
    return tree ? remove_job(event, terms, *tree, reply).outcome : nullptr;
}

} // namespace

void on_launch(const Event &event, Reply &reply) {
    const auto terms = job_terms(event, reply);
    if (!terms) {
        reply.leave_alone();
        return;
    }
    if (event.pid <= 1) // init has adopted the hook
        throw Failure(CGP_E_GONE, "the job's starter has ended");
    const RunningJob job = running_job(event, *terms);
    call(cgp_group_attach, job.group.get(), &event.pid, size_t{1}, nullptr);
    require_inside(job.group.get(), event.pid);
    if (terms->manage_rlimit_as)
        limit_address_space(event);
    for (const std::string_view variable : load_environment(event))
        if (const size_t equals = variable.find('='); equals != std::string_view::npos)
            reply.set_variable(variable.substr(0, equals), variable.substr(equals + 1));
}

void on_attach(const Event &event, Reply &reply) {
    const auto terms = job_terms(event, reply);
    if (!terms)
        return;
    const RunningJob job = running_job(event, *terms);
    // Mom checks this only after the hook, which by then would have moved that job's session.
    if (holds(job.tree.jobs(), event.pid) && !holds(job.group.get(), event.pid))
        throw Failure(CGP_E_INVALID, fmt::format("process {} is part of another job", event.pid));
    auto options = adapter::options<cgp_attach_options>();
    options.flags = CGP_ATTACH_ONLY_UID;
    options.uid = owner_of_job(event);
    call(cgp_group_attach, job.group.get(), &event.pid, size_t{1}, &options);
    require_inside(job.group.get(), event.pid);
    // Session 1 is that of every service that never started one of its own.
    if (const pid_t session = getsid(event.pid);
        session > 1 && !another_job_has_part_of(session, job))
        call(cgp_group_attach_session, job.group.get(), session, &options);
}

void on_epilogue(const Event &event, Reply &reply) {
    const auto terms = job_terms(event, reply);
    const adapter::Outcome outcome = terms ? finish(event, *terms, reply) : nullptr;
    if (!outcome)
        return;
    report_usage(event.job, *terms, cgp_outcome_stats(outcome.get()), reply);
    const std::string explanation = explain_kill(*terms, cgp_outcome_verdict(outcome.get()));
    report_diagnosis(event, event.job, explanation, reply);
    if (explanation.empty())
        return;
    reply.log(event.job, explanation);
    if (!event.stderr_path.empty())
        append_to_stderr(event, explanation);
}

void on_end(const Event &event, Reply &reply) {
    if (const auto terms = job_terms(event, reply))
        finish(event, *terms, reply);
    forget_job(event, event.job);
}

} // namespace pbs
