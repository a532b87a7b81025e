#include "doctor/slurm_config.hpp"

#include "base/files.hpp"
#include "common/text.hpp"
#include "system.hpp"
#include "text.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>

namespace cli::doctor {
namespace {

std::string beside(const std::string &file, const std::string &name) {
    return name.starts_with('/') ? name : file.substr(0, file.rfind('/') + 1) + name;
}

std::optional<std::string> path_given_to_slurmd() {
    constexpr std::string_view nul("\0", 1);
    constexpr std::string_view variable = "SLURM_CONF=";
    for (const int32_t pid : daemons_named("slurmd")) {
        const auto words = split(process_file(pid, "cmdline"), nul);
        for (size_t at = 0; at + 1 < words.size(); ++at)
            if (words[at] == "-f")
                return words[at + 1];
        for (const std::string &entry : split(process_file(pid, "environ"), nul))
            if (entry.starts_with(variable))
                return entry.substr(variable.size());
    }
    return std::nullopt;
}

} // namespace

SlurmFile::SlurmFile(std::string path) : path_(std::move(path)), exists_(read(path_, 0)) {}

bool SlurmFile::read(const std::string &path, unsigned depth) {
    if (depth > 8 || ++files_ > 256)
        fail(fmt::format("{}: Include goes past 8 levels or 256 files", path));
    const auto bytes = cgp::read_input_if_present(path, size_t{16} << 20U);
    if (!bytes)
        return false;
    std::string text = cgp::plain_text(*bytes, path);
    boost::replace_all(text, "\\\n", "");
    for (const std::string &line : split(text, "\n")) {
        std::string content = line.substr(0, line.find('#'));
        boost::replace_all(content, "=", " = ");
        auto words = split(content, " \t\"");
        if (words.size() == 2 && cgp::equal_ignoring_case(words[0], "include")) {
            boost::replace_all(words[1], "%c", lowercase(get("ClusterName")));
            read(beside(path, words[1]), depth + 1);
        }
        for (size_t at = 1; at + 1 < words.size(); ++at)
            if (words[at] == "=")
                settings_[lowercase(words[at - 1])] = words[at + 1];
    }
    return true;
}

std::string SlurmFile::get(const std::string &key) const {
    const auto found = settings_.find(lowercase(key));
    return found != settings_.end() ? found->second : "";
}

bool SlurmFile::is_yes(const std::string &key) const {
    const std::string value = lowercase(get(key));
    return value == "yes" || value == "true" || value == "up" || value == "1";
}

std::string slurm_conf_path() {
    if (const auto path = path_given_to_slurmd())
        return *path;
    if (const char *path = std::getenv("SLURM_CONF"); path != nullptr && *path != '\0')
        return path;
    // The second is where a configless slurmd keeps its copy.
    for (const char *path : {"/etc/slurm/slurm.conf", "/run/slurm/conf/slurm.conf",
                             "/etc/slurm-llnl/slurm.conf", "/usr/local/etc/slurm.conf"})
        if (access(path, F_OK) == 0)
            return path;
    return "/etc/slurm/slurm.conf";
}

std::string cgroup_conf_path() {
    return beside(slurm_conf_path(), "cgroup.conf");
}

} // namespace cli::doctor
