// What /proc says about processes. One whose main thread has ended looks like a zombie there, so
// all here goes by its live threads.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cgp {

struct Process {
    std::string name;
    char state = '?';
    uint64_t resident_pages = 0;
    bool executed = false; // since its fork
    uint64_t threads = 1;  // an ended main thread counts
    bool exiting = false;
};

// From the text of /proc/PID/stat.
std::optional<Process> parse_process(std::string_view text);
// The words after "KEY:" in a file such as /proc/PID/status.
std::vector<std::string_view> proc_field(std::string_view text, std::string_view key);
// /proc/PID, or the directory of a live thread if the main one has ended.
std::string proc_directory(int32_t pid);
// These give nothing for a process that has gone.
std::vector<int32_t> threads_of(int32_t pid);
std::optional<Process> read_process(int32_t pid);
std::optional<uint32_t> real_user(int32_t pid);
std::optional<std::string> read_cgroups(int32_t pid);
// The same for the caller, whatever pid namespace /proc belongs to.
std::string own_cgroups();
// The inode of the caller's pid namespace; nothing in the initial one, where every process shows.
std::optional<uint64_t> nested_pid_namespace();
// False if an orphan of the caller's would become its child, or that of a container's first
// process, which may never reap it.
bool init_reaps_orphans();
// Whether it has gone, or SIGKILL is pending for it.
bool was_killed(int32_t pid);
std::vector<int32_t> session_members(int32_t session);
// "12 (sleep, state D), 13 (...)", shortened past ten.
std::string describe_processes(const std::vector<int32_t> &pids);

} // namespace cgp
