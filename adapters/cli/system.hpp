// What /proc says about the host and its processes. A process may end at any moment, so its
// files read as empty when they cannot be read.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cli {

bool host_has_swap();
bool systemd_is_running();

// The numbered entries of a directory such as /proc or /proc/PID/task, sorted.
std::vector<int32_t> ids_in(const std::string &directory);
std::string process_file(int32_t pid, const std::string &name);
std::string process_name(int32_t pid);
// The real user.
std::optional<uint32_t> process_user(int32_t pid);
// Its cgroup in each tree, the deepest first.
std::vector<std::string> process_cgroups(int32_t pid);
// Root's processes of this name. Any user can name a process "slurmd".
std::vector<int32_t> daemons_named(const std::string &name);

// The job number of a slurmstepd; nothing for another process.
std::optional<std::string> stepd_job(int32_t pid);

// The number, if the user has no name.
std::string user_name(uint32_t uid);

} // namespace cli
