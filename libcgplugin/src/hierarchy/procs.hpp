// cgroup.procs: which processes are in a cgroup, and moving them there.
#pragma once

#include "hierarchy/version.hpp"

namespace cgp {

std::vector<int32_t> parse_pids(std::string_view text);
// As that file has them, which on v2 can be wrong: Core::pids is right on both versions.
std::vector<int32_t> listed_processes(const Dir &dir);
// The path from `top` of a cgroup that has a process, by a walk.
std::optional<std::string> find_process(const Dir &top, const Version &version);
// Whether there is any such cgroup, from the kernel's own answer where it has one.
bool is_populated(const Dir &top, const Version &version);

// Writing a pid to it moves that process, and 0 the writer.
Fd open_procs(const Dir &dir);
// 0 or an errno.
int try_move(int32_t pid, const Dir &to);
void move(int32_t pid, const Dir &to);
// Moves the processes of one cgroup, and what they fork meanwhile. False if one stays.
bool move_all(const Dir &from, const Dir &to, const Version &version);

} // namespace cgp
