#include "access.hpp"
#include "commands.hpp"
#include "common/report.hpp"
#include "ending.hpp"
#include "layout.hpp"
#include "limit_flags.hpp"
#include "supervise.hpp"
#include "system.hpp"
#include "text.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>

namespace cli {
namespace {

// Enough to account the command and to kill it. The others change how it is scheduled, so they
// come only with a limit that needs them.
constexpr uint32_t accounting_controllers = CGP_CONTROLLER_MEMORY | CGP_CONTROLLER_CPUACCT |
                                            CGP_CONTROLLER_PIDS | CGP_CONTROLLER_IO |
                                            CGP_CONTROLLER_FREEZER | CGP_CONTROLLER_UNIFIED;

struct Exit {
    int code = 0;
    std::optional<int> signal_number;
    uint64_t wall_usec = 0;
    bool started = false;
};

// Opened before the command starts, so that hours of work do not end in "no such directory".
adapter::Descriptor open_report(const std::string &path) {
    if (path.empty())
        return adapter::Descriptor();
    // Our own streams are written where they stand, and never truncated.
    const int stream = path == "-" || path == "/dev/stdout" ? STDOUT_FILENO
                       : path == "/dev/stderr"              ? STDERR_FILENO
                                                            : -1;
    // Signals are held by now, so the open must not wait for a pipe's reader.
    constexpr int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    adapter::Descriptor file(stream >= 0 ? fcntl(stream, F_DUPFD_CLOEXEC, 0)
                                         : open(path.c_str(), flags, 0666));
    if (!file || (stream < 0 && fcntl(file.get(), F_SETFL, 0) != 0))
        adapter::fail_errno("write the report to", path);
    return file;
}

std::string report_text(const Arguments &arguments, const Exit &exit, const Ending &ending) {
    adapter::json::Writer out(adapter::json::Writer::Style::pretty);
    out.begin_object()
        .member("version", adapter::report::version)
        .member("command", arguments.command)
        .member("exit_code", exit.code)
        .member("signal", exit.signal_number)
        .member("wall_usec", exit.wall_usec);
    adapter::report::write_outcome(out, ending.outcome.get());
    return out.end().str() + "\n";
}

// A new scope would take the command out of the job that the caller is in, and out of its limits.
adapter::Context open_context(const Arguments &arguments, const Confinement &confinement) {
    auto options = temporary_root(arguments.root, accounting_controllers);
    confinement.add_controllers(options);
    std::optional<Job> enclosing;
    for (const std::string &path : process_cgroups(getpid()))
        if (arguments.root.empty() && !enclosing)
            enclosing = job_at(path);
    if (!enclosing)
        return adapter::make<adapter::Context>(cgp_context_open, &options);
    options.root = CGP_ROOT_SELF;
    try {
        return adapter::make<adapter::Context>(cgp_context_open, &options);
    } catch (const adapter::Failure &failure) {
        fail(
            fmt::format("the command must stay inside the job {}, and cannot get a group there: {}",
                        enclosing->name(), failure.what()));
    }
}

adapter::Group create_group(const Arguments &arguments, Confinement &confinement,
                            adapter::Context &context) {
    for (unsigned attempt = 0, namesakes = 0;; ++attempt) {
        try {
            if (!context)
                context = open_context(arguments, confinement);
            const auto root = adapter::make<adapter::Group>(cgp_context_root, context.get());
            return confinement.create(context.get(), root.get(),
                                      run_group_name(getpid(), namesakes));
        } catch (const adapter::Failure &failure) {
            if (attempt == 99 || (failure.code() != CGP_E_EXISTS && failure.code() != CGP_E_GONE))
                throw;
            // A namesake is that of a killed `run`, or of one in another pid namespace. A root is
            // gone if another `run` made it, and has just ended.
            if (failure.code() == CGP_E_EXISTS)
                ++namesakes;
            else
                context.reset();
        }
    }
}

Exit execute(const std::vector<std::string> &command, cgp_group *group, Signals &signals,
             cgp_watch *watch) {
    // Interrupted while setting up: there is no command yet to pass the signal to.
    while (const auto info = signals.next())
        if (const int number = static_cast<int>(info->ssi_signo); asks_to_end(info->ssi_signo))
            return {128 + number, number};

    std::vector<const char *> argv;
    argv.reserve(command.size() + 1);
    for (const std::string &word : command)
        argv.push_back(word.c_str());
    argv.push_back(nullptr);
    auto options = adapter::options<cgp_spawn_options>();
    options.flags = CGP_SPAWN_SEARCH_PATH | CGP_SPAWN_KEEP_IGNORED;
    const auto start = std::chrono::steady_clock::now();
    int32_t child = 0;
    try {
        adapter::call(cgp_group_spawn, group, argv.data(), &options, &child);
    } catch (const adapter::Failure &failure) {
        tell(failure.what());
        if (failure.code() != CGP_E_EXEC)
            return {exit_run_failure};
        // The statuses that a shell gives such a command.
        return {failure.error_number() == ENOENT ? 127 : 126};
    }

    const int status = supervise(child, group, signals, watch);
    const auto wall = static_cast<uint64_t>((std::chrono::steady_clock::now() - start) /
                                            std::chrono::microseconds(1));
    if (WIFSIGNALED(status))
        return {128 + WTERMSIG(status), WTERMSIG(status), wall, true};
    return {WEXITSTATUS(status), std::nullopt, wall, true};
}

void summarise(const Arguments &arguments, const Exit &exit, const cgp_outcome *outcome) {
    const bool hit =
        outcome != nullptr && cgp_verdict_code(cgp_outcome_verdict(outcome)) != CGP_VERDICT_OK;
    if (!hit && (arguments.quiet || !exit.started))
        return;
    tell(fmt::format("{} {} after {}", arguments.command.front(),
                     exit.signal_number ? "was killed by " + signal_name(*exit.signal_number)
                                        : fmt::format("exited with status {}", exit.code),
                     duration_text(exit.wall_usec)));
    for (const std::string &line : summary_lines(outcome))
        tell(line);
}

} // namespace

int run_command(const Arguments &arguments) {
    if (arguments.command.empty())
        fail("no command to run; give one after --, as in: cgplugin run --memory 64M -- ./program");
    Confinement confinement(arguments.limits);
    Signals signals;

    adapter::Context context;
    ScopedGroup group(create_group(arguments, confinement, context));
    const adapter::Watch watch = confinement.sets(CGP_LIMIT_OOM_KILL_ALL)
                                     ? watch_on_v1(context.get(), group.get())
                                     : nullptr;
    const adapter::Descriptor report = open_report(arguments.output);

    const Exit exit = execute(arguments.command, group.get(), signals, watch.get());
    const Ending ending = group.end(arguments.timeout_ms());
    summarise(arguments, exit, ending.outcome.get());
    // GONE: an administrator destroyed the group, and with it the command.
    const bool clean = ending.code == CGP_OK || ending.code == CGP_E_GONE;
    if (ending.code != CGP_OK)
        tell(ending.error);
    if (report)
        adapter::write_all(report.get(), report_text(arguments, exit, ending), arguments.output);
    return clean ? exit.code : exit_run_failure;
}

} // namespace cli
