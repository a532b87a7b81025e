// A cgroup's processes, by cgroup.threads. cgroup.procs lists a process whose main thread has ended
// where that thread ended, wherever the others have moved since.
#include "hierarchy/procs.hpp"
#include "hierarchy/v2/v2.hpp"
#include "host/process.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <fcntl.h>
#include <set>
#include <sys/syscall.h>
#include <unistd.h>

namespace cgp::v2 {
namespace {

bool is_thread_of(int32_t pid, int32_t thread) {
    return pid > 0 && (::syscall(SYS_tgkill, pid, thread, 0) == 0 || errno == EPERM);
}

// Nothing if the thread has ended.
std::optional<int32_t> process_of(int32_t thread, const std::set<int32_t> &candidates) {
    const Fd file(::open(fmt::format("/proc/{}/status", thread).c_str(), O_RDONLY | O_CLOEXEC));
    std::string status;
    if (file && read_to_end(file.get(), status) == 0)
        for (const auto word : proc_field(status, "Tgid"))
            if (const int32_t pid = parse_pids(word).front(); is_thread_of(pid, thread))
                return pid;
    if (::getsid(thread) < 0 && errno == ESRCH)
        return std::nullopt;
    // /proc hides the thread, or belongs to another pid namespace.
    for (const int32_t pid : candidates)
        if (is_thread_of(pid, thread))
            return pid;
    // kill and cgroup.procs take any thread's id for its process.
    return thread;
}

} // namespace

std::vector<int32_t> processes_with_threads(const Dir &dir) {
    const auto threads = dir.try_read_list("cgroup.threads");
    // That file came with Linux 4.14.
    if (!threads)
        return listed_processes(dir);
    std::vector<int32_t> ids = parse_pids(*threads);
    // A lone main thread, as many a task is, needs no second list.
    if (ids.empty() || (ids.size() == 1 && is_thread_of(ids[0], ids[0])))
        return ids;
    const std::vector<int32_t> listed = listed_processes(dir);
    const std::set<int32_t> leaders(listed.begin(), listed.end());
    std::set<int32_t> pids;
    int32_t latest = 0; // threads of one process are mostly listed together
    for (const int32_t thread : ids) {
        if (thread == 0 || leaders.contains(thread))
            pids.insert(latest = thread);
        else if (!is_thread_of(latest, thread))
            if (const auto pid = process_of(thread, leaders))
                pids.insert(latest = *pid);
    }
    return {pids.begin(), pids.end()};
}

} // namespace cgp::v2
