#include "tool/install.hpp"

#include "common/files.hpp"
#include "common/handles.hpp"
#include "common/json.hpp"
#include "hook_script.hpp"
#include "rules/config.hpp"
#include "rules/words.hpp"
#include "tool/backup.hpp"
#include "tool/qmgr.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <boost/filesystem/operations.hpp>
#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace pbs {
namespace {

using adapter::Failure;

constexpr std::string_view library_name = "libcgplugin-pbs.so.1";
constexpr const char *import_script = "import hook pbs_cgroups application/x-python default -";
constexpr const char *import_config = "import hook pbs_cgroups application/x-config default -";

constexpr std::array<const char *, 11> events{
    "exechost_startup", "exechost_periodic", "execjob_begin",       "execjob_launch",
    "execjob_attach",   "execjob_resize",    "execjob_postsuspend", "execjob_preresume",
    "execjob_epilogue", "execjob_end",       "execjob_abort"};

constexpr std::array<std::pair<const char *, const char *>, 5> resources{{
    {"ngpus", "type=long,flag=nh"},
    {"nmics", "type=long,flag=nh"},
    {"hpmem", "type=size,flag=nh"},
    {"cgswap", "type=size,flag=nh"},
    {"diag_messages", "type=string"},
}};

bool has_line(const std::string &listing, const std::string &line) {
    const std::vector<std::string> lines = split(listing, '\n');
    return std::find(lines.begin(), lines.end(), line) != lines.end();
}

Hook read_hook(const Qmgr &qmgr) {
    Hook hook;
    std::string listing;
    hook.exists = has_line(qmgr.ask("list hook"), "Hook pbs_cgroups");
    if (hook.exists) {
        listing = qmgr.ask("list hook pbs_cgroups");
        hook.enabled = has_line(listing, "enabled = true");
        hook.script = qmgr.ask("export hook pbs_cgroups application/x-python default");
        hook.config = qmgr.ask("export hook pbs_cgroups application/x-config default");
    }
    for (const char *event : events)
        if (listing.find(event) == std::string::npos)
            hook.missing_events.emplace_back(event);
    return hook;
}

// Beside the core library. The hook's process has no LD_LIBRARY_PATH.
std::string library_here() {
    Dl_info core{};
    if (dladdr(cgp_version(), &core) == 0)
        return std::string(library_name);
    const auto directory = boost::filesystem::canonical(core.dli_fname).parent_path();
    const auto path = directory / std::string(library_name);
    if (!boost::filesystem::exists(path))
        throw Failure(CGP_E_GONE, fmt::format("{} is missing: give its path on the execution hosts "
                                              "with --library",
                                              path.string()));
    return path.string();
}

std::string script_for(const std::string &library) {
    // A JSON string is a Python string too. Apostrophes could end the loader's string around it.
    adapter::json::Writer literal;
    literal.value(library);
    const std::string original = fmt::format("\"{}\"", library_name);
    std::string script(hook_script);
    return script.replace(script.find(original), original.size(),
                          boost::replace_all_copy(std::string(literal.str()), "'", "\\x27"));
}

std::string checked_config(const InstallOptions &options, const Hook &hook) {
    const bool given = !options.config_path.empty();
    std::string text = given ? adapter::read_file(options.config_path, max_config_bytes)
                             : hook.config.value_or("");
    if (!given && text.empty())
        throw Failure(CGP_E_INVALID, "there is no configuration of pbs_cgroups to keep: give one "
                                     "with --config");
    const Config config = parse_config(text, given ? options.config_path : "pbs_cgroups.CF", {});
    for (const std::string &warning : config.warnings)
        fmt::print(stderr, "warning: {}\n", warning);
    return text;
}

} // namespace

void install(const InstallOptions &options) {
    if (!options.library.empty() && !options.library.starts_with('/'))
        throw Failure(CGP_E_INVALID, "--library must be an absolute path");
    const std::string script =
        script_for(options.library.empty() ? library_here() : options.library);
    const Qmgr qmgr(options.qmgr, options.dry_run);
    Hook hook = read_hook(qmgr);
    const std::string config = checked_config(options, hook);
    if (options.config_path.empty())
        hook.config.reset();
    if (!options.dry_run)
        back_up(options.backup_path, hook);

    const std::string defined = qmgr.ask("list resource");
    for (const auto &[name, attributes] : resources)
        if (!has_line(defined, fmt::format("Resource {}", name)))
            qmgr.change(fmt::format("create resource {} {}", name, attributes));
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
    if (!boost::filesystem::exists(options.backup_path))
        throw Failure(CGP_E_GONE, fmt::format("there is nothing to roll back to: `install` has "
                                              "left no {} (see --backup)",
                                              options.backup_path));
    const Hook earlier = load_backup(options.backup_path);
    if (!earlier.exists) {
        qmgr.change("delete hook pbs_cgroups");
    } else {
        if (!earlier.enabled)
            qmgr.change("set hook pbs_cgroups enabled=false");
        if (earlier.config)
            qmgr.change(import_config, *earlier.config);
        qmgr.change(import_script, earlier.script);
        if (!earlier.missing_events.empty())
            qmgr.change(fmt::format("set hook pbs_cgroups event-=\"{}\"",
                                    join(earlier.missing_events, ",")));
    }
    if (options.dry_run)
        return;
    boost::filesystem::remove(options.backup_path);
    fmt::print("Rolled back. The resources stay defined, since jobs may request them.\n");
}

} // namespace pbs
