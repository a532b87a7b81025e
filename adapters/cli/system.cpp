#include "system.hpp"

#include "common/files.hpp"
#include "common/handles.hpp"
#include "layout.hpp"
#include "text.hpp"

#include <dirent.h>
#include <fmt/core.h>
#include <pwd.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <map>

namespace cli {

bool host_has_swap() {
    struct sysinfo figures {};
    return sysinfo(&figures) != 0 || figures.totalswap > 0;
}

bool systemd_is_running() {
    return access("/run/systemd/system", F_OK) == 0;
}

std::vector<int32_t> ids_in(const std::string &directory) {
    std::vector<int32_t> ids;
    const adapter::Handle<DIR, closedir> listing(opendir(directory.c_str()));
    while (const dirent *entry = listing ? readdir(listing.get()) : nullptr)
        if (const auto id = whole_number(entry->d_name))
            ids.push_back(static_cast<int32_t>(*id));
    std::sort(ids.begin(), ids.end());
    return ids;
}

std::string process_file(int32_t pid, const std::string &name) {
    try {
        return adapter::read_file(fmt::format("/proc/{}/{}", pid, name), size_t{16} << 20U);
    } catch (const adapter::Failure &) {
        return "";
    }
}

std::string process_name(int32_t pid) {
    const std::string name = process_file(pid, "comm");
    return name.substr(0, name.rfind('\n'));
}

std::optional<uint32_t> process_user(int32_t pid) {
    const std::string status = process_file(pid, "status");
    const size_t line = status.find("\nUid:");
    if (line == std::string::npos)
        return std::nullopt;
    return whole_number(split(status.substr(line, 32), "\n\t").at(1));
}

std::vector<std::string> process_cgroups(int32_t pid) {
    std::vector<std::string> paths;
    for (const std::string &line : split(process_file(pid, "cgroup"), "\n"))
        if (const size_t colon = line.find(":/"); colon != std::string::npos)
            paths.push_back(line.substr(colon + 1));
    std::stable_sort(paths.begin(), paths.end(), [](const auto &one, const auto &other) {
        return split(one, "/").size() > split(other, "/").size();
    });
    return paths;
}

std::vector<int32_t> daemons_named(const std::string &name) {
    auto pids = ids_in("/proc");
    std::erase_if(pids,
                  [&](int32_t pid) { return process_name(pid) != name || process_user(pid) != 0; });
    return pids;
}

std::optional<std::string> stepd_job(int32_t pid) {
    // The command line is read last: that read waits for a process that is short of memory.
    if (process_name(pid) != "slurmstepd" || process_user(pid) != 0)
        return std::nullopt;
    return job_in_stepd_title(process_file(pid, "cmdline"));
}

std::string user_name(uint32_t uid) {
    // A look-up may go to a directory server.
    static std::map<uint32_t, std::string> known;
    if (!known.contains(uid)) {
        const passwd *entry = getpwuid(uid);
        known[uid] = entry != nullptr ? entry->pw_name : std::to_string(uid);
    }
    return known[uid];
}

} // namespace cli
