// The only user of CLI11, which is slow to compile.
#include "arguments.hpp"

#include "commands.hpp"
#include "common/command_line.hpp"
#include "layout.hpp"
#include "limit_flags.hpp"
#include "report_file.hpp"

#include <CLI/CLI.hpp>

namespace cli {
namespace {

// A later rule overrides an earlier, whichever of the two flags gave it.
void take_device_rules(const CLI::App &command, LimitArguments &limits) {
    std::map<const CLI::Option *, size_t> taken;
    for (const CLI::Option *option : command.parse_order())
        if (const bool allow = option->check_lname("allow-device");
            allow || option->check_lname("deny-device"))
            limits.device_rules.push_back({allow, option->results().at(taken[option]++)});
}

// One subcommand, with the flags that several share.
class Command {
public:
    Command(CLI::App &program, Arguments &arguments, const char *name,
            int (*action)(const Arguments &), const char *summary, const char *example)
        : app_(program.add_subcommand(name, summary)), arguments_(arguments) {
        app_->footer(std::string("Example:\n  ") + example);
        app_->callback([app = app_, &arguments, action] {
            arguments.action = action;
            take_device_rules(*app, arguments.limits);
        });
    }

    CLI::App *operator->() const { return app_; }

    template <class Value>
    Command &option(const char *name, Value &value, const std::string &form, const char *help) {
        last_ = app_->add_option(name, value, help)->type_name(form);
        // An unset shell variable must not select the default.
        if constexpr (std::is_same_v<Value, std::string>)
            last_->check(
                [](const std::string &text) { return text.empty() ? "must not be empty" : ""; });
        return *this;
    }

    // For the option that was added last.
    Command &required() {
        last_->required();
        return *this;
    }

    Command &choice(const char *name, std::string &value, const std::vector<std::string> &choices,
                    const char *help) {
        option(name, value, join(choices, "|"), help);
        last_->check(CLI::IsMember(choices).description(""));
        return *this;
    }

    Command &root(const char *help = "Work below this cgroup, and take its children for jobs") {
        return option("--root", arguments_.root, "PATH", help);
    }

    Command &job(const char *help = "A name given to create; a job, as in slurm:1234; or a path") {
        return option("JOB", arguments_.job, "", help).required();
    }

    Command &flag(const char *name, bool &value, const char *help) {
        app_->add_flag(name, value, help);
        return *this;
    }

    Command &json() { return flag("--json", arguments_.json, "Print JSON"); }

    Command &seconds(const char *name, double &value, double least, const char *help) {
        const auto check = [least](const std::string &text) -> std::string {
            char *end = nullptr;
            const double number = std::strtod(text.c_str(), &end);
            if (!text.empty() && *end == '\0' && number >= least && number <= 86400)
                return "";
            return fmt::format("'{}' is not a number of seconds from {} to 86400", text, least);
        };
        app_->add_option(name, value, help)->type_name("SECONDS")->check(check);
        return *this;
    }

    Command &timeout() {
        return seconds("--timeout", arguments_.timeout_seconds, 0.001,
                       "How long to wait for processes to stop or end; default 30");
    }

    Command &limits() {
        LimitArguments &limits = arguments_.limits;
        for (const LimitFlag &flag : limit_flags())
            add_limit(flag)->group("Limits");
        app_->add_flag("--best-effort", limits.best_effort,
                       "Skip limits that this host cannot enforce")
            ->group("Limits");
        choice("--devices-default", limits.devices_default, {"allow", "deny"},
               "What holds for devices that no rule names; default allow");
        last_->group("Devices");
        add_rule("--allow-device", "Allow a device, as in 'c 1:5 rw' or /dev/nvidia0");
        add_rule("--deny-device", "Deny one; a later rule overrides an earlier");
        return *this;
    }

    Command &no_probe() {
        return flag("--no-probe", arguments_.limits.no_probe,
                    "Do without the BPF probe; memory peaks are then upper bounds");
    }

private:
    CLI::Option *add_limit(const LimitFlag &flag) {
        auto &values = arguments_.limits.values;
        if (flag.form.empty())
            return app_->add_flag_function(
                flag.name,
                [&](std::int64_t count) {
                    values.push_back({&flag, count > 0 ? "1" : "0"});
                },
                flag.help);
        return adapter::add_word_option(*app_, flag.name, flag.is_qualified())
            ->description(flag.help)
            ->type_name(std::string(flag.form))
            ->each([&](const std::string &text) {
                values.push_back({&flag, text});
            });
    }

    void add_rule(const char *name, const char *help) {
        adapter::add_word_option(*app_, name, true)
            ->description(help)
            ->type_name("RULE")
            ->group("Devices");
    }

    CLI::App *app_;
    Arguments &arguments_;
    CLI::Option *last_ = nullptr;
};

void add_run(CLI::App &program, Arguments &arguments) {
    Command run(program, arguments, "run", run_command,
                "Run a command confined, then report on it and clean up",
                "cgplugin run --memory 1.5G --cpus 0-3 --report job.json -- make -j4");
    run.root("Make the group below this cgroup; default: the caller's, or a new scope")
        .limits()
        .option("--report", arguments.output, "FILE",
                "Write the outcome as JSON; - is standard output")
        .option("--record", arguments.record_file, "FILE",
                "Append a record of the job, for 'cgplugin report'")
        .no_probe()
        .flag("-q,--quiet", arguments.quiet, "Print no summary unless a limit hit the command")
        .flag("--private-tmp", arguments.private_tmp,
              "Give the command its own /tmp, /dev/shm and IPC, which end with it")
        .timeout();
    // For the help alone: take_command() has removed these words.
    adapter::take_any_number(
        run->add_option("COMMAND", "The command and its arguments, after --")->type_name(""));
}

void add_viewers(CLI::App &program, Arguments &arguments) {
    Command(program, arguments, "doctor", doctor_command,
            "Check whether this node can confine jobs", "cgplugin doctor")
        .root("Try confinement below this cgroup")
        .json();

    Command(program, arguments, "ls", ls_command, "List the jobs on this node as a tree",
            "cgplugin ls --depth 3")
        .root()
        .json()
        .option("-d,--depth", arguments.depth, "N", "Levels to show below each job; default 1");

    Command(program, arguments, "show", show_command,
            "Show the limits, use and verdict of a job; by default the caller's",
            "cgplugin show 1234")
        .root()
        .json()
        .option("JOB", arguments.job, "",
                "A job's id, as in 1234, slurm:1234 or 1234/step_0; or a path");

    Command(program, arguments, "which", which_command, "Name the job that holds a process",
            "cgplugin which 4242")
        .root()
        .json()
        .option("PID", arguments.pid, "", "The process")
        .required();

    Command(program, arguments, "top", top_command,
            "Watch what jobs use against what they were granted",
            "cgplugin top --interval 5 --sort memory")
        .root()
        .json()
        .seconds("-i,--interval", arguments.interval_seconds, 0.1,
                 "Time between updates; default 2")
        .option("-n,--count", arguments.count, "N", "Print this many updates and end")
        .choice("--sort", arguments.sort, {"cpu", "memory", "pressure", "job"},
                "The order of jobs; default cpu");

    Command(program, arguments, "metrics", metrics_command,
            "Print every job's statistics for Prometheus",
            "cgplugin metrics --output /var/lib/prometheus/node-exporter/cgplugin.prom")
        .root()
        .json()
        .option("-o,--output", arguments.output, "FILE", "Replace this file atomically")
        ->add_flag("--jobstats", arguments.jobstats, "Add the series that Jobstats expects")
        ->excludes("--json");
}

void add_report(CLI::App &program, Arguments &arguments) {
    ReportArguments &own = arguments.report;
    Command report(program, arguments, "report", report_command,
                   "Rank ended jobs by what they wasted, or show one, from their records",
                   "cgplugin report --since 7d --format html /var/log/jobs > week.html");
    report.option("--job", arguments.job, "ID", "Show this job, as in 1234 or slurm:1234")
        .option("--user", own.user, "USER", "Only this user's jobs, by name or uid")
        .option("--since", own.since, "TIME", "Only jobs that ended from 2026-01-31[T08:00], or 7d")
        .option("--until", own.until, "TIME", "Only jobs that ended before this")
        .choice("--sort", arguments.sort, {"cpu", "memory", "gpu"},
                "The waste to rank by; default cpu")
        .choice("--by", own.by, {"job", "user"}, "List only jobs, or only users")
        .choice("--format", own.format, {"text", "json", "csv", "html"}, "Default text")
        .json();
    report->add_option("--top", own.top, "Rows of a table; default 20, and all in JSON and CSV")
        ->type_name("N")
        ->check(CLI::Range(1, 100000).description(""));
    report.option("FILE", own.files, "", "Records, or directories of *.jsonl; - is standard input")
        .required();
}

void add_sweep(CLI::App &program, Arguments &arguments) {
    std::vector<std::string> names;
    for (const Scheduler *scheduler : schedulers())
        if (scheduler != &run_scheduler()) // which has no list of jobs to compare with
            names.push_back(scheduler->name());
    Command sweep(program, arguments, "sweep", sweep_command,
                  "Destroy the groups of jobs that are no longer running",
                  "cgplugin sweep --scheduler slurm --dry-run --keep $(squeue -h -w node1 -o %A)");
    sweep.root()
        .flag("--dry-run", arguments.dry_run, "Say what would be destroyed, and change nothing")
        .flag("--keep-none", arguments.keep_none, "Accept an empty list of jobs to keep")
        .seconds("--grace", arguments.grace_seconds, 0,
                 "Spare groups younger than this, which the list may have missed; default 60")
        .timeout()
        .json()
        .choice("--scheduler", arguments.scheduler, names,
                "Whose jobs; default: all below --root, or those of create");
    adapter::take_any_number(
        sweep->add_option("--keep", arguments.keep, "The jobs that are running")->type_name("JOB"));
    sweep.option("--keep-from", arguments.keep_file, "FILE",
                 "The same, one a line; - is standard input");
}

void add_changers(CLI::App &program, Arguments &arguments) {
    Command(program, arguments, "create", create_command, "Make a group with limits",
            "cgplugin create job42 --memory 8G --cpus 0-3")
        .root()
        .limits()
        .no_probe()
        .job("The new group's name, or PARENT/NAME");

    Command(program, arguments, "attach", attach_command, "Move processes into a group",
            "cgplugin attach job42 $$")
        .root()
        .flag("--session", arguments.session, "Move the whole session of each process")
        .job()
        .option("PID", arguments.pids, "", "The processes")
        .required();

    Command(program, arguments, "limit", limit_command, "Change the limits of a running job",
            "cgplugin limit job42 --memory 16G --pids max")
        .root()
        .limits()
        .flag("--force", arguments.force, "Lower memory below its use, by swapping or killing")
        .flag("--dry-run", arguments.dry_run, "Check the limits, and change none")
        .job();

    Command(program, arguments, "freeze", freeze_command, "Stop every process of a job",
            "cgplugin freeze job42")
        .root()
        .timeout()
        .job();

    Command(program, arguments, "thaw", thaw_command, "Let a frozen job continue",
            "cgplugin thaw job42")
        .root()
        .job();

    Command(program, arguments, "kill", kill_command, "Kill or signal every process of a job",
            "cgplugin kill --signal TERM job42")
        .root()
        .timeout()
        .job()
        .option("-s,--signal", arguments.signal, "SIGNAL", "Send this instead, and do not wait");

    Command(program, arguments, "destroy", destroy_command,
            "Kill a job, print its final statistics and remove its group",
            "cgplugin destroy --if-exists --json job42")
        .root()
        .flag("--if-exists", arguments.if_exists, "A group that is not there is no error")
        .flag("-q,--quiet", arguments.quiet, "Print no summary")
        .timeout()
        .json()
        .job();
}

// Removes the command from the words of `run`. CLI11 must not see it: it would take the command's
// flags for ours, and split an argument such as "[a,b]".
std::vector<std::string> take_command(CLI::App &run, std::vector<std::string> &words) {
    size_t at = 1;
    while (at < words.size() && words[at].starts_with('-') && words[at] != "--") {
        const CLI::Option *option = run.get_option_no_throw(words[at]);
        at += option != nullptr && option->get_items_expected() > 0 ? 2 : 1;
    }
    const auto ours = words.begin() + static_cast<std::ptrdiff_t>(std::min(at, words.size()));
    const bool separated = ours != words.end() && *ours == "--";
    std::vector<std::string> command(separated ? ours + 1 : ours, words.end());
    words.erase(ours, words.end());
    return command;
}

// For a `run` that CLI11 has refused. A mistake may also have hidden where our flags end, so they
// are taken to reach as far as "--" if there is one.
void discard_reports(const std::vector<std::string> &words, size_t command_length) {
    auto end = std::find(words.begin(), words.end(), "--");
    if (end == words.end())
        end -= static_cast<std::ptrdiff_t>(command_length);
    constexpr std::string_view joined = "--report=";
    for (auto word = words.begin(); word != end; ++word)
        if (word->starts_with(joined))
            discard_report(word->substr(joined.size()));
        else if (*word == "--report" && word + 1 != end)
            discard_report(word[1]);
}

} // namespace

std::optional<int> parse_arguments(std::vector<std::string> words, Arguments &arguments) {
    CLI::App program("Confine and account batch jobs with Linux cgroups.", "cgplugin");
    program.get_formatter()->column_width(32);
    adapter::add_version_flag(program, std::string("cgplugin ") + cgp_version());
    program.require_subcommand(0, 1);
    add_run(program, arguments);
    const bool is_run = !words.empty() && words.front() == "run";
    // Describing the others would delay the start of the command.
    if (!is_run) {
        add_viewers(program, arguments);
        add_report(program, arguments);
        add_changers(program, arguments);
        add_sweep(program, arguments);
    }
    program.footer("Example:\n  cgplugin run --memory 64M -- ./program\n\n"
                   "See 'cgplugin SUBCOMMAND --help' and cgplugin(1).");

    const std::vector<std::string> typed = words;
    if (is_run) {
        arguments.failure_status = exit_run_failure;
        arguments.command = take_command(*program.get_subcommand("run"), words);
    }
    try {
        std::reverse(words.begin(), words.end());
        program.parse(words);
    } catch (const CLI::ParseError &mistake) {
        if (mistake.get_exit_code() == 0) // --help or --version
            return program.exit(mistake);
        const auto chosen = program.get_subcommands();
        tell(fmt::format("{}; see 'cgplugin {}--help'", mistake.what(),
                         chosen.empty() ? "" : chosen.front()->get_name() + " "));
        if (is_run)
            discard_reports(typed, arguments.command.size());
        return is_run ? exit_run_failure : exit_usage;
    }
    if (arguments.action != nullptr)
        return std::nullopt;
    std::cerr << program.help();
    return exit_usage;
}

} // namespace cli
