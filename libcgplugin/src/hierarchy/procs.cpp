#include "hierarchy/procs.hpp"

#include "host/process.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <fcntl.h>
#include <set>
#include <sys/syscall.h>
#include <unistd.h>

namespace cgp {
namespace {

constexpr const char *procs_file = "cgroup.procs";

std::vector<int32_t> parse_ids(std::string_view text) {
    std::vector<int32_t> ids;
    for (const auto word : split(text))
        ids.push_back(static_cast<int32_t>(parse_number(word).value_or(0)));
    return ids;
}

bool is_thread_of(int32_t pid, int32_t thread) {
    return pid > 0 && (::syscall(SYS_tgkill, pid, thread, 0) == 0 || errno == EPERM);
}

// Nothing if the thread has ended.
std::optional<int32_t> process_of(int32_t thread, const std::set<int32_t> &candidates) {
    const Fd file(::open(fmt::format("/proc/{}/status", thread).c_str(), O_RDONLY | O_CLOEXEC));
    std::string status;
    if (file && read_to_end(file.get(), status) == 0)
        for (const auto word : proc_field(status, "Tgid"))
            if (const int32_t pid = parse_ids(word).front(); is_thread_of(pid, thread))
                return pid;
    if (::getsid(thread) < 0 && errno == ESRCH)
        return std::nullopt;
    // /proc hides the thread, or belongs to another pid namespace.
    const auto found = std::find_if(candidates.begin(), candidates.end(),
                                    [thread](int32_t pid) { return is_thread_of(pid, thread); });
    // kill and cgroup.procs take any thread's id for its process.
    return found != candidates.end() ? *found : thread;
}

} // namespace

// cgroup v2 lists a process whose main thread has ended where that thread ended, wherever the
// others have moved since. So this goes by cgroup.threads.
std::vector<int32_t> pids_in(const Dir &dir) {
    const auto threads = dir.try_read_list("cgroup.threads");
    if (threads && threads->empty())
        return {};
    std::vector<int32_t> listed = parse_ids(dir.try_read_list(procs_file).value_or(""));
    // v1 lacks that file, and builds cgroup.procs from the live threads itself.
    if (!threads)
        return listed;
    const std::set<int32_t> leaders(listed.begin(), listed.end());
    std::set<int32_t> pids;
    int32_t latest = 0; // threads of one process are mostly listed together
    for (const int32_t thread : parse_ids(*threads)) {
        if (thread == 0 || leaders.contains(thread))
            pids.insert(latest = thread);
        else if (!is_thread_of(latest, thread))
            if (const auto pid = process_of(thread, leaders))
                pids.insert(latest = *pid);
    }
    return {pids.begin(), pids.end()};
}

std::optional<std::string> find_process(const Dir &top) {
    return top.walk_until(
        [](const Dir &dir, const std::string &) { return !pids_in(dir).empty(); });
}

bool lists_any_process(const Dir &top) {
    return find_process(top).has_value();
}

bool is_populated(const Dir &top, const Version &version) {
    const auto state = version.core.state(top);
    return state ? state->populated : lists_any_process(top);
}

Fd open_procs(const Dir &dir) {
    return dir.open_file(procs_file, O_WRONLY);
}

int try_move(int32_t pid, const Dir &to) {
    return to.try_write(procs_file, std::to_string(pid));
}

void move(int32_t pid, const Dir &to) {
    to.write(procs_file, std::to_string(pid));
}

bool move_all(const Dir &from, const Dir &to) {
    for (int pass = 0; pass < 100; ++pass) {
        const std::vector<int32_t> pids = pids_in(from);
        if (pids.empty())
            return true;
        for (const int32_t pid : pids) {
            // The kernel would take 0 for the caller.
            const int failure = pid > 0 ? try_move(pid, to) : 0;
            if (failure != 0 && failure != ESRCH)
                throw to.write_error(failure, procs_file, std::to_string(pid));
        }
    }
    return false;
}

} // namespace cgp
