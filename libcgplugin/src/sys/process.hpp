// What /proc and cgroup.procs say about processes.
#pragma once

#include "sys/dir.hpp"

namespace cgp {

struct Process {
    std::string name;
    char state = '?';
    uint64_t resident_pages = 0;
    bool executed = false; // since its fork
};

// From the text of /proc/PID/stat.
std::optional<Process> parse_process(std::string_view text);
// These give nothing for a process that has gone.
std::optional<Process> read_process(int32_t pid);
std::optional<uint32_t> real_user(int32_t pid);
std::optional<std::string> read_cgroups(int32_t pid);
// The same for the caller, whatever pid namespace /proc belongs to.
std::string own_cgroups();
std::vector<int32_t> session_members(int32_t session);
// "12 (sleep, state D), 13 (...)", shortened past ten.
std::string describe_processes(const std::vector<int32_t> &pids);

// The processes directly in a cgroup. One of another pid namespace reads as 0.
std::vector<int32_t> pids_in(const Dir &dir);
// Moves those into another cgroup, and what they fork meanwhile; false if one stays.
bool move_all(const Dir &from, const Dir &to);

} // namespace cgp
