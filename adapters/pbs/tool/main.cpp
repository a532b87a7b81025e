#include "base/files.hpp"
#include "common/command_line.hpp"
#include "tool/explanation.hpp"
#include "tool/install.hpp"

#include <CLI/CLI.hpp>
#include <fmt/format.h>
#include <unistd.h>

namespace {

constexpr int exit_failure = 1;
constexpr int exit_usage = 2;

void add_explain(CLI::App &app, pbs::ExplainOptions &options) {
    CLI::App *command = app.add_subcommand(
        "explain", "Show what the hook would do with a configuration; needs neither root nor PBS");
    const auto add = [&](const char *name, std::string &target, const char *type,
                         const char *help) {
        return command->add_option(name, target, help)->type_name(type);
    };
    add("--config", options.config_path, "FILE", "A pbs_cgroups.CF")->required();
    add("--host", options.host.name, "NAME",
        "Default: the first host of --exec-vnode, else this one");
    add("--vntype", options.host.vntype, "TYPE", "The host's vntype");
    add("--sysroot", options.sysroot, "DIR", "Read sys, proc and dev below DIR");
    command
        ->add_option_function<std::string>(
            "--exec-vnode", [&options](const std::string &text) { options.exec_vnode = text; },
            "A job, such as '(node1:ncpus=2:mem=4gb)'")
        ->type_name("TEXT");
    add("--place", options.place, "TEXT", "The job's place, such as scatter:exclhost");
    command->add_flag("--json", options.json, "Print JSON");
    command->callback([&options] {
        const pbs::Explanation explanation = pbs::explain(options);
        cgp::write_all(STDOUT_FILENO, options.json ? as_json(explanation) : as_text(explanation),
                       "standard output");
    });
}

CLI::App *add_qmgr_command(CLI::App &app, const char *name, const char *help,
                           pbs::InstallOptions &options) {
    CLI::App *command = app.add_subcommand(name, help);
    command->add_option("--backup", options.backup_path, "Where the earlier hook is kept")
        ->type_name("FILE")
        ->capture_default_str();
    command->add_option("--qmgr", options.qmgr, "Default: that of PBS_EXEC in pbs.conf")
        ->type_name("PATH");
    command->add_flag("--dry-run", options.dry_run, "Only check, and print the commands");
    command->add_flag("--force", options.force, "Go on although the check of the server fails");
    return command;
}

int run(int argc, char **argv) {
    CLI::App app("libcgplugin's cgroup hook for PBS", "cgplugin-pbs");
    adapter::add_version_flag(app, std::string("cgplugin-pbs ") + cgp_version());
    app.require_subcommand(1);

    pbs::ExplainOptions explain;
    add_explain(app, explain);

    pbs::InstallOptions setup;
    CLI::App *install = add_qmgr_command(
        app, "install", "Put the hook in the place of pbs_cgroups; run it on the server", setup);
    install->add_option("--config", setup.config_path, "Default: keep the hook's configuration")
        ->type_name("FILE");
    install
        ->add_option("--library", setup.library,
                     "libcgplugin-pbs.so.1 on the execution hosts; default: where it is here")
        ->type_name("PATH");
    install->callback([&] { pbs::install(setup); });
    add_qmgr_command(app, "rollback", "Bring back the hook that install replaced", setup)
        ->callback([&] { pbs::roll_back(setup); });

    try {
        app.parse(argc, argv);
    } catch (const CLI::ParseError &error) {
        return app.exit(error) == 0 ? 0 : exit_usage;
    }
    return 0;
}

} // namespace

int main(int argc, char **argv) {
    try {
        return run(argc, argv);
    } catch (const std::exception &error) {
        std::fprintf(stderr, "cgplugin-pbs: %s\n", error.what());
        return exit_failure;
    }
}
