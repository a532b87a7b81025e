#include "host/process.hpp"

#include "base/files.hpp"
#include "base/text.hpp"
#include "model/error.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace cgp {
namespace {

constexpr ino_t initial_pid_namespace = 0xEFFFFFFC;

std::optional<Process> read_stat(const std::string &directory) {
    return parse_process(read_file(directory + "/stat").value_or(""));
}

// The directory of a thread that has outlived the main one, if there is such a thread.
std::optional<std::string> surviving_thread(int32_t pid, const std::optional<Process> &main) {
    if (!main || main->state != 'Z' || main->threads < 2)
        return std::nullopt;
    for (const int32_t id : threads_of(pid)) {
        std::string directory = fmt::format("/proc/{}/task/{}", pid, id);
        if (const auto thread = read_stat(directory);
            thread && thread->state != 'Z' && thread->state != 'X')
            return directory;
    }
    return std::nullopt;
}

} // namespace

std::optional<Process> parse_process(std::string_view text) {
    // The name may hold anything, brackets and blanks too.
    const size_t open = text.find('(');
    const size_t close = text.rfind(')');
    if (close == std::string::npos || open > close)
        return std::nullopt;
    const auto fields = split(text.substr(close + 1));
    if (fields.size() < 22)
        return std::nullopt;
    // The kernel's PF_EXITING and PF_FORKNOEXEC.
    constexpr uint64_t exiting = 0x4;
    constexpr uint64_t forked_without_exec = 0x40;
    const uint64_t flags = parse_number(fields[6]).value_or(0);
    return Process{.name = std::string(text.substr(open + 1, close - open - 1)),
                   .state = fields[0][0],
                   .resident_pages = parse_number(fields[21]).value_or(0),
                   .executed = (flags & forked_without_exec) == 0,
                   .threads = parse_number(fields[17]).value_or(1),
                   .exiting = (flags & exiting) != 0};
}

std::vector<std::string_view> proc_field(std::string_view text, std::string_view key) {
    for (const auto line : split(text, "\n"))
        if (line.starts_with(key) && line.substr(key.size()).starts_with(':'))
            return split(line.substr(key.size() + 1));
    return {};
}

std::string proc_directory(int32_t pid) {
    const std::string main = fmt::format("/proc/{}", pid);
    return surviving_thread(pid, read_stat(main)).value_or(main);
}

std::vector<int32_t> threads_of(int32_t pid) {
    std::vector<int32_t> threads;
    for (const std::string &name : names_in(fmt::format("/proc/{}/task", pid)))
        if (const auto id = parse_number(name))
            threads.push_back(static_cast<int32_t>(*id));
    return threads;
}

std::optional<Process> read_process(int32_t pid) {
    auto process = read_stat(fmt::format("/proc/{}", pid));
    const auto directory = surviving_thread(pid, process);
    if (const auto thread = directory ? read_stat(*directory) : std::nullopt; process && thread) {
        process->state = thread->state;
        process->resident_pages = thread->resident_pages;
    }
    return process;
}

std::optional<uint32_t> real_user(int32_t pid) {
    const std::string text = read_file(proc_directory(pid) + "/status").value_or("");
    const auto ids = proc_field(text, "Uid");
    return ids.empty() ? std::nullopt : parse_number(ids.front());
}

std::optional<std::string> read_cgroups(int32_t pid) {
    return read_file(proc_directory(pid) + "/cgroup");
}

std::string own_cgroups() {
    auto text = read_file("/proc/thread-self/cgroup");
    if (!text)
        throw Error(CGP_E_UNSUPPORTED, "/proc/thread-self/cgroup is missing", "mount /proc");
    return std::move(*text);
}

std::optional<uint64_t> nested_pid_namespace() {
    struct stat status {};
    if (::stat("/proc/self/ns/pid", &status) != 0 || status.st_ino == initial_pid_namespace)
        return std::nullopt;
    return status.st_ino;
}

bool init_reaps_orphans() {
    int subreaper = 0;
    struct stat status {};
    // The file is missing while the next child would be the first process of a new namespace.
    return ::prctl(PR_GET_CHILD_SUBREAPER, &subreaper) == 0 && subreaper == 0 &&
           ::stat("/proc/thread-self/ns/pid_for_children", &status) == 0 &&
           status.st_ino == initial_pid_namespace;
}

bool was_killed(int32_t pid) {
    const std::string text = read_file(proc_directory(pid) + "/status").value_or("");
    const auto pending = proc_field(text, "ShdPnd");
    return pending.empty() ||
           (std::stoull(std::string(pending.front()), nullptr, 16) >> (SIGKILL - 1) & 1) != 0;
}

std::vector<int32_t> session_members(int32_t session) {
    std::vector<int32_t> members;
    for (const std::string &name : names_in("/proc"))
        if (const auto pid = static_cast<int32_t>(parse_number(name).value_or(0));
            pid > 0 && ::getsid(pid) == session)
            members.push_back(pid);
    return members;
}

std::string describe_processes(const std::vector<int32_t> &pids) {
    constexpr size_t shown = 10;
    std::string text;
    for (size_t i = 0; i < std::min(pids.size(), shown); ++i) {
        text += fmt::format("{}{}", i == 0 ? "" : ", ", pids[i]);
        if (const auto process = read_process(pids[i]))
            text += fmt::format(" ({}, state {})", quote(process->name), process->state);
    }
    return pids.size() > shown ? fmt::format("{} and {} more", text, pids.size() - shown) : text;
}

} // namespace cgp
