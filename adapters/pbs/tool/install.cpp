#include "tool/install.hpp"

#include "base/files.hpp"
#include "base/json.hpp"
#include "common/handles.hpp"
#include "hook_script.hpp"
#include "rules/config.hpp"
#include "rules/words.hpp"
#include "tool/backup.hpp"
#include "tool/check.hpp"
#include "tool/qmgr.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <boost/filesystem/operations.hpp>
#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace pbs {
namespace {

using cgp::Error;

constexpr std::string_view library_name = "libcgplugin-pbs.so.1";
constexpr const char *import_script = "import hook pbs_cgroups application/x-python default -";
constexpr const char *import_config = "import hook pbs_cgroups application/x-config default -";

constexpr std::array<const char *, 11> events{
    "exechost_startup", "exechost_periodic", "execjob_begin",       "execjob_launch",
    "execjob_attach",   "execjob_resize",    "execjob_postsuspend", "execjob_preresume",
    "execjob_epilogue", "execjob_end",       "execjob_abort"};

Hook read_hook(const Qmgr &qmgr) {
    Hook hook;
    Qmgr::Objects hooks = qmgr.list("hook", "Hook");
    hook.exists = hooks.contains("pbs_cgroups");
    Qmgr::Attributes &attributes = hooks["pbs_cgroups"];
    hook.enabled = attributes["enabled"] == "true";
    if (hook.exists) {
        hook.script = qmgr.ask("export hook pbs_cgroups application/x-python default");
        hook.config = qmgr.ask("export hook pbs_cgroups application/x-config default");
    }
    for (const char *event : events)
        if (attributes["event"].find(event) == std::string::npos)
            hook.missing_events.emplace_back(event);
    return hook;
}

// Beside libcgplugin. The hook's process has no LD_LIBRARY_PATH.
std::string library_here() {
    Dl_info core{};
    if (dladdr(cgp_version(), &core) == 0)
        return std::string(library_name);
    const auto directory = boost::filesystem::canonical(core.dli_fname).parent_path();
    const auto path = directory / std::string(library_name);
    if (!boost::filesystem::exists(path))
        throw Error(CGP_E_GONE, fmt::format("{} is missing: give its path on the execution hosts "
                                            "with --library",
                                            path.string()));
    return path.string();
}

std::string script_for(const std::string &library, bool run_epilogue) {
    cgp::json::Writer literal; // a JSON string is a Python string too
    literal.value(library);
    std::string script(hook_script);
    boost::replace_first(script, fmt::format("\"{}\"", library_name), literal.str());
    if (!run_epilogue)
        boost::replace_first(script, "RUN_EPILOGUE = True", "RUN_EPILOGUE = False");
    return script;
}

// Whether mom ran mom_priv/epilogue before the first install. A script that the stock hook has
// displaced for years must not wake up.
bool ran_epilogue_script(const Hook &hook, const std::string &backup_path) {
    const bool reinstall = is_ours(hook.script) && boost::filesystem::exists(backup_path);
    if (is_ours(hook.script) && !reinstall)
        return hook.script.find("RUN_EPILOGUE = False") == std::string::npos;
    const Hook original =
        hook.exists && boost::filesystem::exists(backup_path) ? load_backup(backup_path) : hook;
    const std::vector<std::string> &missing = original.missing_events;
    return !original.enabled || std::count(missing.begin(), missing.end(), "execjob_epilogue") > 0;
}

// Mom remembers what a hook has published until it is restarted, and reports that again at SIGHUP.
// So a rollback keeps the earlier vnodes here, with the configuration that the hook ran with.
std::string rolled_back_path(const InstallOptions &options) {
    return options.backup_path + ".done";
}

void restore_vnodes(const Qmgr &qmgr, const Hook &earlier) {
    for (const std::string &command : commands_to_restore(
             earlier.vnodes, read_vnodes(qmgr), earlier.config.value_or(""), earlier.enabled))
        qmgr.change(command);
}

void require_fit(const Findings &findings, bool force) {
    for (const std::string &warning : findings.warnings)
        fmt::print(stderr, "warning: {}\n", warning);
    for (const std::string &error : findings.errors)
        fmt::print(stderr, "{}: {}\n", force ? "warning" : "error", error);
    if (!findings.errors.empty() && !force)
        throw Error(CGP_E_BUSY, "nothing was changed: mend the above, or give --force");
}

std::string checked_config(const InstallOptions &options, const Hook &hook) {
    const bool given = !options.config_path.empty();
    std::string text =
        given ? cgp::read_input(options.config_path, max_config_bytes) : hook.config.value_or("");
    if (!given && text.empty())
        throw Error(CGP_E_INVALID, "there is no configuration of pbs_cgroups to keep: give one "
                                   "with --config");
    const Config config = parse_config(text, given ? options.config_path : "pbs_cgroups.CF", {});
    for (const std::string &warning : config.warnings)
        fmt::print(stderr, "warning: {}\n", warning);
    return text;
}

} // namespace

void install(const InstallOptions &options) {
    if (!options.library.empty() && !options.library.starts_with('/'))
        throw Error(CGP_E_INVALID, "--library must be an absolute path");
    const std::string library = options.library.empty() ? library_here() : options.library;
    const Qmgr qmgr(options.qmgr, options.dry_run);
    Hook hook = read_hook(qmgr);
    const std::string config = checked_config(options, hook);
    hook.vnodes = read_vnodes(qmgr);
    require_fit(check_install(qmgr, hook, config), options.force);
    const std::string script = script_for(library, ran_epilogue_script(hook, options.backup_path));
    if (options.config_path.empty())
        hook.config.reset();
    if (!options.dry_run) {
        back_up(options.backup_path, hook);
        cgp::remove_file(rolled_back_path(options));
    }

    const Qmgr::Objects defined = qmgr.list("resource", "Resource");
    for (const auto &[name, type, flag] : needed_resources)
        if (!defined.contains(std::string(name)))
            qmgr.change(fmt::format("create resource {} type={}{}{}", name, type,
                                    flag.empty() ? "" : ",flag=", flag));
    if (!hook.exists)
        qmgr.change("create hook pbs_cgroups enabled=false,order=100,alarm=90");
    if (!hook.missing_events.empty())
        qmgr.change(
            fmt::format("set hook pbs_cgroups event+=\"{}\"", join(hook.missing_events, ",")));
    if (!hook.exists)
        qmgr.change("set hook pbs_cgroups freq=120,fail_action=offline_vnodes");
    // The script goes first, since ours reads every file that the stock one does.
    qmgr.change(import_script, script);
    if (!options.config_path.empty())
        qmgr.change(import_config, config);
    if (!hook.enabled)
        qmgr.change("set hook pbs_cgroups enabled=true");
    if (!options.dry_run)
        fmt::print("Installed. Send SIGHUP to each pbs_mom, so that it publishes its resources.\n");
}

void roll_back(const InstallOptions &options) {
    const Qmgr qmgr(options.qmgr, options.dry_run);
    if (!boost::filesystem::exists(options.backup_path) &&
        boost::filesystem::exists(rolled_back_path(options))) {
        restore_vnodes(qmgr, load_backup(rolled_back_path(options)));
        return;
    }
    if (!boost::filesystem::exists(options.backup_path))
        throw Error(CGP_E_GONE, fmt::format("there is nothing to roll back to: `install` has "
                                            "left no {} (see --backup)",
                                            options.backup_path));
    Hook earlier = load_backup(options.backup_path);
    const Hook present = read_hook(qmgr);
    require_fit(check_rollback(qmgr, earlier), options.force);
    if (!earlier.exists) {
        if (present.exists) // not if an earlier rollback failed further down
            qmgr.change("delete hook pbs_cgroups");
    } else {
        if (!earlier.enabled)
            qmgr.change("set hook pbs_cgroups enabled=false");
        if (earlier.config)
            qmgr.change(import_config, *earlier.config);
        qmgr.change(import_script, earlier.script);
        if (!earlier.missing_events.empty() && present.missing_events.empty())
            qmgr.change(fmt::format("set hook pbs_cgroups event-=\"{}\"",
                                    join(earlier.missing_events, ",")));
    }
    earlier.config = present.config;
    restore_vnodes(qmgr, earlier);
    if (options.dry_run)
        return;
    save_backup(rolled_back_path(options), earlier);
    boost::filesystem::remove(options.backup_path);
    fmt::print("Rolled back. Restart each pbs_mom (-p keeps its jobs), which remembers what the "
               "hook published. If one has had SIGHUP or has reconnected before that, run rollback "
               "again. The resources stay defined, since jobs may request them.\n");
}

} // namespace pbs
