#include "sys/process.hpp"

#include "model/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <dirent.h>
#include <unistd.h>

namespace cgp {

std::optional<Process> parse_process(std::string_view text) {
    // The name may hold anything, brackets and blanks too.
    const size_t open = text.find('(');
    const size_t close = text.rfind(')');
    if (close == std::string::npos || open > close)
        return std::nullopt;
    const auto fields = split(text.substr(close + 1));
    if (fields.size() < 22)
        return std::nullopt;
    constexpr uint64_t forked_without_exec = 0x40;
    return Process{std::string(text.substr(open + 1, close - open - 1)), fields[0][0],
                   parse_number(fields[21]).value_or(0),
                   (parse_number(fields[6]).value_or(0) & forked_without_exec) == 0};
}

std::optional<Process> read_process(int32_t pid) {
    return parse_process(read_file(fmt::format("/proc/{}/stat", pid)).value_or(""));
}

std::optional<uint32_t> real_user(int32_t pid) {
    const std::string text = read_file(fmt::format("/proc/{}/status", pid)).value_or("");
    for (const auto line : split(text, "\n"))
        if (const auto words = split(line); words.size() > 1 && words[0] == "Uid:")
            return parse_number(words[1]);
    return std::nullopt;
}

std::optional<std::string> read_cgroups(int32_t pid) {
    return read_file(fmt::format("/proc/{}/cgroup", pid));
}

std::string own_cgroups() {
    auto text = read_file("/proc/self/cgroup");
    if (!text)
        throw Error(CGP_E_UNSUPPORTED, "/proc/self/cgroup is missing", "mount /proc");
    return std::move(*text);
}

std::vector<int32_t> session_members(int32_t session) {
    const std::unique_ptr<DIR, int (*)(DIR *)> proc(::opendir("/proc"), ::closedir);
    if (!proc)
        throw os_error(errno, "cannot list processes", "/proc");
    std::vector<int32_t> members;
    while (true) {
        errno = 0;
        const dirent *entry = ::readdir(proc.get()); // NOLINT(concurrency-mt-unsafe): own stream
        if (entry == nullptr && errno != 0)
            throw os_error(errno, "cannot list processes", "/proc");
        if (entry == nullptr)
            return members;
        const auto pid = static_cast<int32_t>(parse_number(entry->d_name).value_or(0));
        if (pid > 0 && ::getsid(pid) == session)
            members.push_back(pid);
    }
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

std::vector<int32_t> pids_in(const Dir &dir) {
    const std::string text = dir.try_read_list("cgroup.procs").value_or("");
    std::vector<int32_t> pids;
    for (const auto word : split(text))
        pids.push_back(static_cast<int32_t>(parse_number(word).value_or(0)));
    return pids;
}

bool move_all(const Dir &from, const Dir &to) {
    for (int pass = 0; pass < 100; ++pass) {
        const std::vector<int32_t> pids = pids_in(from);
        if (pids.empty())
            return true;
        for (const int32_t pid : pids) {
            // The kernel would take 0 for the caller.
            const std::string text = std::to_string(pid);
            const int failure = pid > 0 ? to.try_write("cgroup.procs", text) : 0;
            if (failure != 0 && failure != ESRCH)
                throw to.write_error(failure, "cgroup.procs", text);
        }
    }
    return false;
}

} // namespace cgp
