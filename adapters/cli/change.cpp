// The subcommands for prolog and epilog scripts, each of which changes one group.
#include "access.hpp"
#include "commands.hpp"
#include "common/slurm_verdict.hpp"
#include "ending.hpp"
#include "signals.hpp"

#include <unistd.h>

namespace cli {
namespace {

// Of a job that is split between trees, this opens the part that has the `needed` controllers.
Access open_named(const std::string &root, const std::string &name, uint32_t needed,
                  const Confinement *limits = nullptr) {
    const auto parts = find_to_change(root, name).parts();
    std::vector<std::string> paths;
    for (const Target &part : parts) {
        if (parts.size() == 1 || has_controllers(open_to_change(part).group.get(), needed))
            return open_to_change(part, limits);
        paths.push_back(part.path);
    }
    fail(fmt::format("{} has different paths in the cgroup trees, and none has all that this "
                     "needs; give one of {}",
                     name, join(paths, ", ")));
}

struct Wording {
    uint32_t library_code;
    JobVerdict verdict;
};

// A scheduler words a verdict by the group's limits, so it is asked before the group goes.
std::optional<Wording> schedulers_wording(const Target &target, cgp_group *group) try {
    const JobVerdict verdict = library_verdict(group);
    if (verdict.code == CGP_VERDICT_OK || !target.job)
        return std::nullopt;
    const Job &job = *target.job;
    return Wording{verdict.code, scheduler_of(job).reword(verdict, Tree(job.root), job, group)};
} catch (const cgp::Error &) { // the group must go all the same
    return std::nullopt;
}

FinalReport end_target(const Target &target, uint32_t timeout_ms) {
    const Access access = open_to_change(target);
    const auto wording = schedulers_wording(target, access.group.get());
    FinalReport ending = end_group(access.group.get(), timeout_ms);
    if (wording && ending.verdict && ending.verdict->code == wording->library_code)
        ending.verdict = wording->verdict;
    // Once its last process is dead, systemd or a `run` may be quicker to remove it, or its parts.
    if (ending.removed())
        ending.code = CGP_OK;
    const auto parts = target.parts();
    for (size_t at = 1; at < parts.size() && ending.removed(); ++at) {
        try {
            destroy(open_to_change(parts[at]).group.get(), timeout_ms).throw_unless_removed();
        } catch (const cgp::Error &failure) {
            if (!failure.gone())
                throw;
        }
    }
    return ending;
}

[[noreturn]] void fail_reserved(const std::string &name) {
    fail(fmt::format("the name '{}' is reserved; choose another", name));
}

} // namespace

int create_command(const Arguments &arguments) {
    Confinement confinement(arguments.limits);
    const size_t slash = arguments.job.rfind('/');
    const bool nested = slash != std::string::npos;
    const std::string name(cgp::last_of(arguments.job));
    if (slash == 0)
        fail(fmt::format("'{}' is a path; give a name, and its parent with --root", arguments.job));
    if (is_run_group_name(name) ||
        (!nested && (names_a_scheduler(name) || name == supervisor_leaf)))
        fail_reserved(name);
    const Access parent = nested ? open_named(arguments.root, arguments.job.substr(0, slash),
                                              common_controllers, &confinement)
                                 : open_to_create(arguments.root, confinement);
    // `ls` and `sweep` tell jobs by their paths, and would pass over such a group.
    if (const std::string root = cgroup_path(parent.group.get());
        !nested && !job_at(cgp::join(root, name), root))
        fail_reserved(name);
    confinement.rule_out_kill_all_on_v1(parent.context.get());
    confinement.create(parent.context.get(), parent.group.get(), name);
    return 0;
}

int attach_command(const Arguments &arguments) {
    const Access access = open_named(arguments.root, arguments.job, common_controllers);
    auto options = adapter::options<cgp_attach_options>();
    options.flags = CGP_ATTACH_AS_JOB;
    if (!arguments.session) {
        call(cgp_group_attach, access.group.get(), arguments.pids.data(), arguments.pids.size(),
             &options);
        return 0;
    }
    std::vector<int32_t> sessions;
    for (const int32_t pid : arguments.pids) {
        sessions.push_back(pid > 0 ? getsid(pid) : -1);
        if (sessions.back() < 0)
            fail(fmt::format("there is no process {}", pid));
    }
    for (const int32_t session : sessions)
        call(cgp_group_attach_session, access.group.get(), session, &options);
    return 0;
}

int limit_command(const Arguments &arguments) {
    if (!arguments.limits.device_rules.empty() && arguments.limits.devices_default.empty())
        fail("device rules replace the group's whole policy; say with --devices-default what holds "
             "for other devices");
    Confinement confinement(arguments.limits);
    if (confinement.controllers() == 0)
        fail("no limit to change; 'cgplugin show' prints the limits, and --help lists the flags");
    const Access access =
        open_named(arguments.root, arguments.job, confinement.controllers(), &confinement);
    // A `run` watches its own group, and none below it.
    if (!is_run_group_name(cgp::last_of(cgroup_path(access.group.get()))))
        confinement.rule_out_kill_all_on_v1(access.context.get());
    confinement.apply(access.context.get(), access.group.get(),
                      (arguments.force ? CGP_APPLY_FORCE : 0) |
                          (arguments.dry_run ? CGP_APPLY_DRY_RUN : 0));
    return 0;
}

int freeze_command(const Arguments &arguments) {
    call(cgp_group_freeze,
         open_named(arguments.root, arguments.job, CGP_CONTROLLER_FREEZER).group.get(),
         arguments.timeout_ms());
    return 0;
}

int thaw_command(const Arguments &arguments) {
    call(cgp_group_thaw,
         open_named(arguments.root, arguments.job, CGP_CONTROLLER_FREEZER).group.get());
    return 0;
}

int kill_command(const Arguments &arguments) {
    const int number = arguments.signal.empty() ? SIGKILL : signal_from_text(arguments.signal);
    const Access access = open_named(arguments.root, arguments.job, CGP_CONTROLLER_FREEZER);
    if (number == SIGKILL)
        call(cgp_group_kill, access.group.get(), arguments.timeout_ms());
    else
        call(cgp_group_signal, access.group.get(), number);
    return 0;
}

int destroy_command(const Arguments &arguments) {
    FinalReport ending;
    try {
        ending = end_target(find_to_change(arguments.root, arguments.job), arguments.timeout_ms());
    } catch (const cgp::Error &failure) {
        ending = {{nullptr, failure.code(), failure.what()}};
    }
    const bool excused = ending.code == CGP_E_GONE && arguments.if_exists;
    if (arguments.json && (ending.outcome || ending.code == CGP_OK || excused)) {
        auto out = json_document();
        ending.write(out.member("name", arguments.job).member("removed", ending.code == CGP_OK));
        print(finish(out));
    } else if (!arguments.quiet) {
        for (const std::string &line : ending.summary())
            print_line(line);
    }
    if (ending.code != CGP_OK && !excused)
        fail(ending.error);
    return 0;
}

} // namespace cli
