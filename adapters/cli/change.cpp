// The subcommands for prolog and epilog scripts, each of which changes one group.
#include "access.hpp"
#include "commands.hpp"
#include "common/report.hpp"
#include "ending.hpp"
#include "reading.hpp"
#include "signals.hpp"
#include "system.hpp"
#include "text.hpp"

#include <fmt/format.h>
#include <unistd.h>

namespace cli {
namespace {

using adapter::call;

bool is_split(const Target &target) {
    return target.job && target.path == target.job->path && !target.job->other_paths.empty();
}

Access open_target(const Target &target, const Confinement *limits = nullptr) {
    return open_to_change(target.job.value_or(Job()).root, target.path, limits);
}

// Of a job that is split between trees, this opens the part that has the `needed` controllers.
Access open_named(const std::string &root, const std::string &name, uint32_t needed,
                  const Confinement *limits = nullptr) {
    const Target target = find_to_change(root, name);
    if (!is_split(target))
        return open_target(target, limits);
    std::vector<std::string> paths = target.job.value_or(Job()).other_paths;
    paths.insert(paths.begin(), target.path);
    for (const std::string &path : paths)
        if (has_controllers(open_target({job_at(path), path}).group.get(), needed))
            return open_target({job_at(path), path}, limits);
    fail(fmt::format("{} has different paths in the cgroup trees, and none has all that this "
                     "needs; give one of {}",
                     name, join(paths, ", ")));
}

// A later `limit` cannot add a v1 tree, so a group starts with all that is in common use.
Access open_root(const std::string &root, const Confinement &limits) {
    const std::string path = root.empty() ? default_root() : root;
    auto options = temporary_root(path, common_controllers);
    if (root.empty() && geteuid() != 0)
        fail("only root can create groups in the default place; give a delegated cgroup with "
             "--root, or use 'cgplugin run'");
    if (root.empty() && systemd_is_running()) {
        options.root = CGP_ROOT_UNIT;
        options.flags = 0;
        options.path = nullptr;
        options.unit = own_unit;
        options.slice = own_slice;
    }
    limits.add_controllers(options);
    Access access;
    access.context = adapter::make<adapter::Context>(cgp_context_open, &options);
    access.group = adapter::make<adapter::Group>(cgp_context_root, access.context.get());
    return access;
}

Ending end_target(const Target &target, uint32_t timeout_ms) {
    Ending ending = adapter::destroy(open_target(target).group.get(), timeout_ms, CGP_SAMPLE_ALL);
    // Once its last process is dead, systemd or a `run` may be quicker to remove it.
    if (ending.code == CGP_E_GONE)
        ending.code = CGP_OK;
    if (!is_split(target) || ending.code != CGP_OK)
        return ending;
    // The `run` that made these may be removing them at the same time.
    for (const std::string &path : target.job.value_or(Job()).other_paths) {
        try {
            adapter::destroy(open_target({job_at(path), path}).group.get(), timeout_ms)
                .throw_unless_removed();
        } catch (const cgp::Error &failure) {
            if (failure.code() != CGP_E_GONE)
                throw;
        }
    }
    return ending;
}

// `ls` and `sweep` tell jobs by their paths, and would pass over such a group.
bool is_reserved(const std::string &root, const std::string &name) {
    return !job_at(child_path(root, name), root);
}

[[noreturn]] void fail_reserved(const std::string &name) {
    fail(fmt::format("the name '{}' is reserved; choose another", name));
}

// Whether a `run` watches this very group.
bool is_group_of_run(const Access &access) {
    const std::string path = cgroup_path(access.group.get());
    return is_run_group_name(path.substr(path.rfind('/') + 1));
}

} // namespace

int create_command(const Arguments &arguments) {
    Confinement confinement(arguments.limits);
    const size_t slash = arguments.job.rfind('/');
    const bool nested = slash != std::string::npos;
    const std::string name = nested ? arguments.job.substr(slash + 1) : arguments.job;
    if (slash == 0)
        fail(fmt::format("'{}' is a path; give a name, and its parent with --root", arguments.job));
    if (is_run_group_name(name) ||
        (!nested && (names_a_scheduler(name) || name == supervisor_leaf)))
        fail_reserved(name);
    const Access parent = nested ? open_named(arguments.root, arguments.job.substr(0, slash),
                                              common_controllers, &confinement)
                                 : open_root(arguments.root, confinement);
    if (!nested && is_reserved(cgroup_path(parent.group.get()), name))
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
    if (!is_group_of_run(access))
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
    Target target;
    Ending ending;
    try {
        target = find_to_change(arguments.root, arguments.job);
        ending = end_target(target, arguments.timeout_ms());
    } catch (const cgp::Error &failure) {
        ending = {nullptr, failure.code(), failure.what()};
    }
    const bool excused = ending.code == CGP_E_GONE && arguments.if_exists;
    if (arguments.json && (ending.outcome || ending.code == CGP_OK || excused)) {
        auto out = json_document();
        out.member("name", arguments.job).member("removed", ending.code == CGP_OK);
        adapter::report::write_outcome(out, ending.outcome.get());
        print(finish(out));
    } else if (!arguments.quiet) {
        for (const std::string &line : summary_lines(ending.outcome.get()))
            print_lines(table_lines({{{line}}}, "l"));
    }
    if (ending.code != CGP_OK && !excused)
        fail(ending.error);
    return 0;
}

} // namespace cli
