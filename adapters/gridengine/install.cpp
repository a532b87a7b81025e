#include "install.hpp"

#include "base/files.hpp"
#include "common/schedulers/scheduler.hpp"
#include "common/text.hpp"
#include "grant.hpp"
#include "qmaster.hpp"

#include <boost/filesystem/operations.hpp>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

namespace gridengine {
namespace {

namespace fs = boost::filesystem;
using adapter::split;

constexpr const char *key = "shepherd_cmd";

std::vector<std::string> hosts(const char *option) try {
    return split(ask({"qconf", option}), "\n");
} catch (const cgp::Error &failure) { // an empty list counts as a failure
    if (std::string_view(failure.what()).find(" defined") == std::string_view::npos)
        throw;
    return {};
}

Configurations read_configurations() {
    setenv("SGE_SINGLE_LINE", "1", 1); // else qconf folds long lines
    auto names = hosts("-sconfl");
    names.emplace_back(global);
    return parse_configurations(ask({"qconf", "-sconf", adapter::join(names, ",")}));
}

// As qmaster spells it.
std::string resolve(const std::string &target) {
    return target == global
               ? target
               : parse_configurations(ask({"qconf", "-se", target}))[global]["hostname"];
}

std::string in_force(const Configurations &all, const std::string &host, const char *name) {
    for (const std::string &source : {host, std::string(global)})
        if (all.contains(source) && all.at(source).contains(name))
            return all.at(source).at(name);
    return "none";
}

bool is_ours(const std::string &command) {
    return cgp::last_of(command) == "cgplugin-gridengine";
}

void check_host(const Configurations &all, const std::string &host, const std::string &target,
                const Settings &settings) {
    const std::string command = in_force(all, host, key);
    if (!is_ours(command) && host != target && all.contains(host) && all.at(host).contains(key))
        throw cgp::invalid(host + "'s own shepherd_cmd", command, "would override the global one",
                           "take it out with 'qconf -mconf " + host + "'");
    if (!is_ours(command) && cgp::lowercase(command) != "none" && command != settings.shepherd)
        throw cgp::invalid("the shepherd_cmd", command, "would no longer run",
                           "name it as \"shepherd\" in " + settings.path());
    for (const std::string &item : split(cgp::lowercase(in_force(all, host, "execd_params")), ", "))
        if (item.starts_with("use_cgroups") && !item.ends_with("=false") && !item.ends_with("=0"))
            throw cgp::invalid(host + "'s execd_params", item,
                               "would move jobs out of their groups",
                               "take it out with 'qconf -mconf'");
}

void check(const Configurations &all, const std::string &target, const Settings &settings,
           const std::string &self) {
    auto trusted = hosts("-sh");
    std::ranges::copy(hosts("-ss"), std::back_inserter(trusted));
    for (const std::string &host : target == global ? hosts("-sel") : std::vector{target}) {
        check_host(all, host, target, settings);
        if (std::ranges::count(trusted, host) == 0)
            throw cgp::invalid("the host", host, "may not ask qmaster what a job has requested",
                               "allow it with 'qconf -as " + host + "'");
    }
    const auto complexes = parse_complexes(ask({"qconf", "-sc"}));
    for (const std::string &name : settings.memory_resources)
        memory_complex(complexes, name, settings);
    if (const auto gpus = managed_accelerators(settings);
        gpus && cgp_accelerators_count(gpus.get()))
        gpu_complex(complexes, settings);

    // Execd would drop each job for which the program does not load.
    std::string admin = parse_configurations(
        cgp::read_input(settings.common + "/bootstrap", 1U << 20U))[global]["admin_user"];
    const adapter::ActingAs execd(
        adapter::find_user(cgp::lowercase(admin) == "none" ? "root" : admin));
    const auto trial = cgp::run_program(
        {.words = {self, "--version"}, .timeout = std::chrono::minutes(1), .max_output = 1000});
    if (trial.status != 0)
        throw cgp::invalid("the program", self,
                           "does not start for execd: " + adapter::why_failed(trial),
                           "install it where " + admin + " can run it, and run ldconfig");
}

void load(const char *option, const std::string &target, const Configuration &configuration) {
    std::string text;
    for (const auto &[name, value] : configuration)
        text += fmt::format("{} {}\n", name, value);
    // qconf takes the host's name from the file's.
    std::string directory = (fs::temp_directory_path() / "cgplugin-XXXXXX").string();
    if (!mkdtemp(directory.data()))
        throw cgp::file_error(errno, "make", directory);
    const std::shared_ptr<void> tidy(nullptr, [&](void *) { fs::remove_all(directory); });
    cgp::replace_file(cgp::join(directory, target), text);
    ask({"qconf", option, cgp::join(directory, target)});
}

void set_command(Configurations all, const std::string &target, const std::string &command,
                 bool dry_run) {
    const std::string before = in_force(all, target, key);
    fmt::print("{}: shepherd_cmd {}\n", target,
               before == command
                   ? "is " + command + " already"
                   : fmt::format("{} from {} to {}", dry_run ? "would change" : "changes", before,
                                 command));
    if (dry_run || before == command)
        return;
    const bool existed = all.contains(target);
    Configuration &own = all[target];
    own[key] = command;
    if (target != global && command == in_force(all, global, key))
        own.erase(key);
    if (own.empty())
        ask({"qconf", "-dconf", target});
    else
        load(existed ? "-Mconf" : "-Aconf", target, own);
    // Execd compares only the versions of the configurations that it holds, so it overlooks a new
    // or deleted one of its host. Loading the global one again makes it fetch both.
    if (target != global)
        load("-Mconf", global, all[global]);
    fmt::print("Execd takes it up with its next load report, within {}. Jobs that have started by "
               "then stay as they are.\n",
               in_force(all, target, "load_report_time"));
}

} // namespace

void install(const std::string &target, bool dry_run) {
    if (geteuid() != 0)
        throw cgp::Error(CGP_E_NOT_DELEGATED, "only root can check the installation", "use sudo");
    const Settings settings = load_settings();
    const std::string self = fs::read_symlink("/proc/self/exe").string();
    const Configurations all = read_configurations();
    const std::string name = resolve(target);
    check(all, name, settings, self);
    set_command(all, name, self, dry_run);
}

void uninstall(const std::string &target, bool dry_run) {
    std::string earlier;
    try {
        earlier = load_settings().shepherd;
    } catch (const cgp::Error &failure) { // which may be the very reason to uninstall
        fmt::print("{}. Its \"shepherd\", if it names one, is not brought back.\n", failure.what());
    }
    const Configurations all = read_configurations();
    const std::string name = resolve(target);
    if (is_ours(in_force(all, name, key)))
        set_command(all, name, earlier.empty() ? "none" : earlier, dry_run);
    else
        fmt::print("{}: it is not installed\n", name);
    for (const auto &[host, own] : all)
        if (name == global && host != global && own.contains(key) && is_ours(own.at(key)))
            fmt::print("{0} has it in its own configuration: run 'uninstall {0}' too\n", host);
}

} // namespace gridengine
