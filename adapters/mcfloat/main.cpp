// The command line.
#include "base/files.hpp"
#include "common/command_line.hpp"
#include "mcfloat/check.hpp"
#include "mcfloat/simulate/command.hpp"
#include "mcfloat/status.hpp"

#include <CLI/CLI.hpp>

#include <fcntl.h>

#include <csignal>
#include <cstdio>
#include <ctime>

namespace mcfloat {
namespace {

struct Arguments {
    std::string config_file = default_config_file;
    std::string log_file;
    std::string level = "INFO";
    bool dry_run = false;
    bool json = false;
    std::string state_file;
    Thresholds thresholds;
    sim::Options simulation;
};

const std::map<std::string, Level> &levels() {
    static const std::map<std::string, Level> names = {{"DEBUG", Level::debug},
                                                       {"INFO", Level::info},
                                                       {"WARNING", Level::warning},
                                                       {"ERROR", Level::error},
                                                       {"CRITICAL", Level::error}};
    return names;
}

// CLI11 would read 010 as octal.
void add_number(CLI::App &app, const char *name, int64_t &target, int64_t min, int64_t max,
                const char *help) {
    const auto decimal = [](std::string text) {
        while (text.size() > 1 && text.front() == '0')
            text.erase(0, 1);
        return text;
    };
    app.add_option(name, target, help)
        ->transform(decimal)
        ->check(CLI::Range(min, max).description(""))
        ->capture_default_str();
}

void add_check(CLI::App &app, Arguments &arguments) {
    CLI::App &check = *app.add_subcommand("check", "Nagios plugin: judge the last complete run");
    Thresholds &limits = arguments.thresholds;
    add_number(check, "--max-age", limits.max_age_seconds, 0, INT32_MAX,
               "Warn if it is older, in seconds");
    add_number(check, "--dedicated", limits.dedicated, -1, INT32_MAX,
               "Warn at this many dedicated nodes or fewer; -1: never");
    add_number(check, "--underpopulated", limits.underpopulated, -1, INT32_MAX,
               "Warn at this many underpopulated nodes or more; -1: never");
    check.add_option("--state-file", arguments.state_file, "Read this, and no configuration")
        ->type_name("FILE");
}

void add_simulate(CLI::App &app, sim::Options &options) {
    CLI::App &simulate = *app.add_subcommand(
        "simulate", "Compare no pool, a static pool and both variants; -c gives the policy");
    simulate.add_option("--candidates", options.candidates, "Nodes that may change pool")
        ->type_name("NODESxSLOTS,...")
        ->capture_default_str();
    simulate
        .add_option("--others", options.others,
                    "The other nodes; by default none if --candidates is given")
        ->type_name("NODESxSLOTS,...")
        ->capture_default_str();
    sim::Synthetic &shape = options.synthetic;
    add_number(simulate, "--seed", shape.seed, 0, INT64_MAX, "Of the synthetic workload");
    add_number(simulate, "--days", shape.days, 1, 3660, "Its length");
    add_number(simulate, "--period", shape.period_days, 1, 3660,
               "Days between peaks of multicore demand");
    add_number(simulate, "--peak", shape.peak_percent, 0, 100,
               "Multicore demand at its peak, in percent of all slots");
    simulate
        .add_option("--swf", options.swf_file, "Replay a trace in the Standard Workload Format")
        ->type_name("FILE")
        ->excludes("--seed", "--days", "--period", "--peak");
    add_number(simulate, "--interval", options.interval_seconds, 60, sim::day,
               "Seconds between runs");
    add_number(simulate, "--static-nodes", options.static_nodes, -1, INT32_MAX,
               "Size of the static pool; -1: enough for the mean multicore load");
    simulate.add_option("--svg", options.svg_file, "Write a chart over time")->type_name("FILE");
    simulate.add_flag("--json", options.json, "Report in JSON");
    simulate.callback([&simulate, &options] {
        if (simulate.count("--candidates") > 0 && simulate.count("--others") == 0)
            options.others.clear();
    });
}

void add_run_options(CLI::App &app, Arguments &arguments) {
    app.add_flag("-n,--dry-run", arguments.dry_run, "Decide and log, but change nothing");
    app.add_option("-L,--log-level", arguments.level, "DEBUG, INFO, WARNING or ERROR")
        ->transform(CLI::IsMember(levels(), CLI::ignore_case).description(""))
        ->type_name("LEVEL");
    app.add_option("-l,--log-file", arguments.log_file, "Append here, not to standard error")
        ->type_name("FILE");
}

void define(CLI::App &app, Arguments &arguments) {
    adapter::add_version_flag(app, "mcfloat " MCFLOAT_VERSION);
    app.require_subcommand(0, 1);
    add_run_options(app, arguments);
    add_run_options(*app.add_subcommand("run", "Move nodes between the pools (the default)"),
                    arguments);
    app.add_subcommand("status", "Show the pool, and what a run would do")
        ->add_flag("--json", arguments.json, "Report in JSON");
    add_check(app, arguments);
    add_simulate(app, arguments.simulation);

    std::vector<CLI::App *> commands = app.get_subcommands({});
    commands.push_back(&app);
    for (CLI::App *command : commands)
        command->add_option("-c,--config", arguments.config_file, "The configuration")
            ->type_name("FILE")
            ->default_str(command->get_name() == "simulate" ? "" : default_config_file);
}

void print(std::string_view text) {
    cgp::write_all(1, text, "standard output");
}

int report(const CheckResult &result) {
    std::puts(result.line.c_str());
    return result.status;
}

Config load_config(const Arguments &arguments) {
    return read_config(cgp::json::parse_file(arguments.config_file));
}

int dispatch(const CLI::App &app, const Arguments &arguments) {
    if (app.got_subcommand("check")) {
        const State state =
            load_state(arguments.state_file.empty() ? load_config(arguments).state_file
                                                    : arguments.state_file);
        return report(check(state, arguments.thresholds, std::time(nullptr)));
    }
    if (app.got_subcommand("simulate")) {
        const bool configured = app.count("-c") + app.get_subcommand("simulate")->count("-c") > 0;
        print(sim::compare(arguments.simulation,
                           configured ? read_policy(cgp::json::parse_file(arguments.config_file))
                                      : Policy()));
        return 0;
    }

    Log log(levels().at(arguments.level), arguments.log_file);
    if (app.got_subcommand("status")) {
        const Config config = load_config(arguments);
        const Survey found = survey(config, *make_driver(config, log));
        print(arguments.json ? status_json(found) : status_text(config.policy, found));
        return 0;
    }
    try {
        return run(load_config(arguments), arguments.dry_run, log);
    } catch (const std::exception &error) {
        log.error(std::string("Nothing was changed: ") + error.what());
        return exit_failed;
    }
}

// Whatever started us: exit statuses must reach us, and no file of ours may become descriptor 0-2.
void reset_inheritance() {
    std::signal(SIGCHLD, SIG_DFL);
    for (int fd = 0; fd <= 2; ++fd)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
}

int parse_and_dispatch(int argc, char **argv, bool nagios) {
    Arguments arguments;
    CLI::App app("Keeps room for multicore jobs on a cluster that also runs single-core jobs",
                 "mcfloat");
    define(app, arguments);
    try {
        app.parse(argc, argv);
    } catch (const CLI::ParseError &error) {
        if (nagios && error.get_exit_code() != 0)
            throw;
        return app.exit(error) == 0 ? 0 : exit_usage;
    }
    return dispatch(app, arguments);
}

} // namespace
} // namespace mcfloat

int main(int argc, char **argv) {
    mcfloat::reset_inheritance();
    // To Nagios, our status 2 for a mistyped option would mean CRITICAL.
    const bool nagios = std::count(argv, argv + argc, std::string_view("check")) > 0;
    try {
        return mcfloat::parse_and_dispatch(argc, argv, nagios);
    } catch (const std::exception &error) {
        if (nagios)
            return mcfloat::report(mcfloat::check_unknown(error.what()));
        std::fprintf(stderr, "mcfloat: %s\n", error.what());
        return mcfloat::exit_failed;
    }
}
