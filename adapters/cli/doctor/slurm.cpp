// Whether Slurm loads our plugin, and asks it to confine anything.
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/subprocess.hpp"
#include "doctor/finding.hpp"
#include "doctor/plugin_file.hpp"
#include "doctor/slurm_config.hpp"
#include "system.hpp"
#include "text.hpp"

#include <boost/filesystem/operations.hpp>
#include <fmt/format.h>
#include <glob.h>
#include <unistd.h>

#include <cstdlib>

namespace cli::doctor {
namespace {

constexpr const char *our_type = "cgroup/cgplugin";
constexpr const char *our_file = "cgroup_cgplugin.so";

// The files that a process has mapped. One that was replaced since ends in " (deleted)".
std::vector<std::string> mapped_files(int32_t pid) {
    std::vector<std::string> files;
    for (const std::string &line : split(process_file(pid, "maps"), "\n"))
        if (const size_t slash = line.find('/'); slash != std::string::npos)
            files.push_back(line.substr(slash));
    return files;
}

// The installed program, which the next start will run: that of the running slurmd, if any.
std::optional<std::string> find_slurmd() {
    std::vector<std::string> candidates;
    for (const int32_t pid : daemons_named("slurmd"))
        if (const auto files = mapped_files(pid); !files.empty())
            candidates.push_back(files[0].substr(0, files[0].rfind(" (deleted)")));
    const char *path = std::getenv("PATH");
    for (const std::string &directory :
         split(fmt::format("{}:/usr/sbin:/usr/local/sbin", path != nullptr ? path : ""), ":"))
        candidates.push_back(directory + "/slurmd");
    for (const std::string &candidate : candidates)
        if (candidate.starts_with('/') && access(candidate.c_str(), X_OK) == 0)
            return candidate;
    return std::nullopt;
}

// `slurmd -V` prints "slurm-wlm 22.05.8".
std::string slurmd_version(const std::string &program) {
    const auto words =
        split(cgp::run_program({{program, "-V"}, std::chrono::seconds(30), 4096}).output, " \n");
    if (words.size() < 2)
        fail(fmt::format("'{} -V' printed no version", program));
    return words[1].substr(0, words[1].find('-'));
}

// Without PluginDir, Slurm looks beside its own plugins, wherever it was built to keep them.
std::vector<std::string> plugin_directories(const SlurmFile &conf, const std::string &slurmd) {
    std::vector<std::string> directories = split(conf.get("PluginDir"), ":");
    if (!directories.empty())
        return directories;
    const std::string_view prefix = cgp::parent_of(cgp::parent_of(slurmd));
    glob_t found{};
    if (glob(cgp::join(prefix, "lib{,64,/*}/slurm{,-wlm}/libslurmfull.so").c_str(), GLOB_BRACE,
             nullptr, &found) == 0)
        for (size_t at = 0; at < found.gl_pathc; ++at)
            directories.emplace_back(cgp::parent_of(found.gl_pathv[at]));
    globfree(&found);
    return directories;
}

// The cgroup plugin in the running slurmd; "" if none runs or we may not look.
std::string loaded_plugin() {
    for (const int32_t pid : daemons_named("slurmd"))
        for (const std::string &file : mapped_files(pid))
            if (file.substr(file.rfind('/')).starts_with("/cgroup_"))
                return file;
    return "";
}

Finding finding(Status status, const std::string &summary, const std::string &advice = "") {
    return {"slurm_plugin", status, summary, advice};
}

struct Installed {
    std::string path;
    std::optional<std::string> version;
    bool ours;
};

// The file that Slurm would try first.
std::optional<Installed> find_plugin(const std::vector<std::string> &directories,
                                     const std::string &name) {
    for (const std::string &directory : directories) {
        const std::string path = cgp::join(directory, name);
        if (const auto bytes = cgp::read_input_if_present(path, size_t{256} << 20U))
            return Installed{path, plugin_version(*bytes),
                             bytes->find("libcgplugin.so") != std::string::npos};
    }
    return std::nullopt;
}

// What any other CgroupPlugin makes Slurm load. Ours can be installed under that name too.
std::string stock_file(const std::string &type) {
    uint32_t hierarchy = 0;
    adapter::call(cgp_host_hierarchy, &hierarchy);
    if (type.empty() || type == "autodetect")
        return hierarchy == CGP_HIERARCHY_V2 ? "cgroup_v2.so" : "cgroup_v1.so";
    return join(split(type, "/"), "_") + ".so";
}

// `directory` is empty for Slurm's own.
std::string rebuild_command(const std::string &slurmd, std::string_view directory,
                            const std::string &version) {
    return fmt::format("cgplugin-slurm-rebuild --slurmd {}{} SOURCE, where SOURCE is a tarball or "
                       "tree of Slurm {}",
                       slurmd, directory.empty() ? "" : " --plugin-dir " + std::string(directory),
                       version);
}

Finding judge_running(const std::string &plugin, const std::string &version) {
    const std::string loaded = loaded_plugin();
    const std::string matches = fmt::format("{} matches slurmd {}", plugin, version);
    const char *restart = "Restart slurmd.";
    if (loaded.empty())
        return finding(Status::ok, matches + (daemons_named("slurmd").empty()
                                                  ? " and is selected; slurmd is not running"
                                                  : " and is selected; only root sees its use"));
    if (loaded.ends_with(" (deleted)"))
        return finding(Status::warning, "the running slurmd still uses " + loaded, restart);
    if (boost::system::error_code ignored; !boost::filesystem::equivalent(loaded, plugin, ignored))
        return finding(Status::warning,
                       fmt::format("{}, but the running slurmd uses {}", matches, loaded), restart);
    return finding(Status::ok, matches + " and is in use");
}

} // namespace

Finding check_slurm_plugin() {
    const auto slurmd = find_slurmd();
    if (!slurmd)
        return finding(Status::skipped, "slurmd is not installed");
    const SlurmFile conf(slurm_conf_path());
    const SlurmFile cgroup_conf(cgroup_conf_path());
    if (!conf.exists())
        return finding(Status::skipped, "there is no " + conf.path());
    const std::string type = cgroup_conf.get("CgroupPlugin");
    const bool by_name = type == our_type;
    const auto directories = plugin_directories(conf, *slurmd);
    auto plugin = by_name ? std::nullopt : find_plugin(directories, stock_file(type));
    const bool by_stock_name = plugin && plugin->ours;
    if (!by_stock_name)
        plugin = find_plugin(directories, our_file);

    const std::string version = slurmd_version(*slurmd);
    const Status if_unusable = by_name ? Status::failure : Status::warning;
    const char *outcome = by_name ? "slurmd cannot start" : "Slurm uses its own plugin";
    if (!plugin)
        return finding(
            if_unusable,
            fmt::format("{} is not in {}, so {}", our_file,
                        directories.empty() ? "PluginDir" : join(directories, " or "), outcome),
            fmt::format(
                "{}, run {}.", by_name ? "Before slurmd starts" : "To switch",
                rebuild_command(*slurmd, directories.empty() ? "" : directories.front(), version)));
    if (plugin->version != version)
        return finding(
            if_unusable,
            fmt::format("{} is {} and slurmd is {}, so {}", plugin->path,
                        plugin->version ? "for Slurm " + *plugin->version : "no plugin", version,
                        outcome),
            fmt::format("Before slurmd starts, run {}.",
                        rebuild_command(*slurmd, cgp::parent_of(plugin->path), version)));
    if (by_name || by_stock_name)
        return judge_running(plugin->path, version);
    return finding(Status::warning,
                   fmt::format("{} matches slurmd {}, but is not selected", plugin->path, version),
                   fmt::format("Set CgroupPlugin={} in {}, and restart slurmd. If other nodes read "
                               "that file, set it in a local file that it includes.",
                               our_type, cgroup_conf.path()));
}

bool adoption_refuses_our_name() {
    const auto slurmd = find_slurmd();
    return slurmd && SlurmFile(cgroup_conf_path()).get("CgroupPlugin") == our_type &&
           comes_before(slurmd_version(*slurmd), "26");
}

Finding check_slurm_settings() {
    const SlurmFile conf(slurm_conf_path());
    if (!find_slurmd() || !conf.exists())
        return {"slurm_settings", Status::skipped, "Slurm is not set up on this node"};
    const SlurmFile cgroup_conf(cgroup_conf_path());
    std::vector<std::string> missing;
    const bool asks = conf.get("TaskPlugin").find("cgroup") != std::string::npos;
    if (!asks)
        missing.push_back("TaskPlugin=task/cgroup in " + conf.path());
    // Unset, it is proctrack/cgroup.
    if (const std::string type = conf.get("ProctrackType");
        !type.empty() && !type.ends_with("cgroup"))
        missing.push_back("ProctrackType=proctrack/cgroup in " + conf.path());
    for (const char *key : {"ConstrainCores", "ConstrainRAMSpace", "ConstrainDevices"})
        if (!cgroup_conf.is_yes(key))
            missing.push_back(fmt::format("{}=yes in {}", key, cgroup_conf.path()));
    if (host_has_swap() && !cgroup_conf.is_yes("ConstrainSwapSpace"))
        missing.push_back("ConstrainSwapSpace=yes in " + cgroup_conf.path());
    if (missing.empty())
        return {"slurm_settings", Status::ok,
                "Slurm asks for cores, memory and devices to be confined"};
    return {"slurm_settings", asks ? Status::warning : Status::failure,
            asks ? "Slurm leaves some resources unconfined" : "Slurm sets no cgroup limit on jobs",
            "Set " + join(missing, ", ") + "."};
}

} // namespace cli::doctor
