#include "host/child.hpp"

#include "base/fork.hpp"
#include "host/inherited.hpp"
#include "host/private_tmp.hpp"
#include "host/process.hpp"
#include "model/error.hpp"

#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

namespace cgp {
namespace {

// Defined here because Enterprise Linux 8's headers lack them. The numbers hold on every
// architecture that Linux has added system calls to in step.
constexpr long clone3_call = 435;
constexpr uint64_t clone_into_cgroup = uint64_t{1} << 33;
struct CloneArguments {
    uint64_t flags, pidfd, child_tid, parent_tid, exit_signal, stack, stack_size, tls, set_tid,
        set_tid_size, cgroup;
};

pid_t clone_into(int cgroup) {
    CloneArguments arguments{.flags = clone_into_cgroup,
                             .exit_signal = SIGCHLD,
                             .cgroup = static_cast<uint64_t>(cgroup)};
    return static_cast<pid_t>(::syscall(clone3_call, &arguments, sizeof arguments));
}

enum Stage { entering, namespaces, session, descriptors, user, directory, executing };
struct Report {
    Stage stage;
    int number; // 0 from a child that is about to execute
};

void tell(const Fd &channel, Report report) {
    ::send(channel.get(), &report, sizeof report, MSG_NOSIGNAL);
}

// Raw calls: the C library's would wait for threads that the child does not have.
bool become(const cgp_spawn_options &o) {
#ifdef SYS_setresuid32
    constexpr std::array<long, 3> calls{SYS_setgroups32, SYS_setresgid32, SYS_setresuid32};
#else
    constexpr std::array<long, 3> calls{SYS_setgroups, SYS_setresgid, SYS_setresuid};
#endif
    return ::syscall(calls[0], o.group_count, o.groups) == 0 &&
           ::syscall(calls[1], o.gid, o.gid, o.gid) == 0 &&
           ::syscall(calls[2], o.uid, o.uid, o.uid) == 0;
}

const char *program_of(const Launch &request) {
    return request.options.program != nullptr ? request.options.program : request.argv[0];
}

// A job that inherits its daemon's -1000 cannot be killed at its limit, and hangs there.
constexpr const char *oom_score_file = "/proc/self/oom_score_adj";

// Nothing, with errno set, if it cannot be told.
std::optional<bool> oom_protected() {
    const Fd score(::open(oom_score_file, O_RDONLY | O_CLOEXEC));
    char sign = 0;
    if (!score || ::read(score.get(), &sign, 1) != 1)
        return std::nullopt;
    return sign == '-';
}

int drop_protection() {
    const std::optional<bool> needed = oom_protected();
    if (!needed)
        return errno == ENOENT ? 0 : errno;
    if (!*needed)
        return 0;
    const Fd writable(::open(oom_score_file, O_WRONLY | O_CLOEXEC));
    return writable ? write_once(writable.get(), "0") : errno;
}

// Returns only after a failure.
Report become_job(const Launch &request, bool maybe_protected,
                  const std::optional<PrivateTmp> &private_tmp, const Fd &channel) {
    const cgp_spawn_options &options = request.options;
    if (const int failure = enter_cgroups(request.procs_files, maybe_protected))
        return {entering, failure};
    // Before Linux 6.3 a process born in a cpuset kept its parent's CPUs.
    if (const int failure = request.reset_affinity ? allow_all_cpus(0) : 0)
        return {entering, failure};
    // After entering, so that the job is charged for them.
    if (const int failure = private_tmp ? private_tmp->enter() : 0)
        return {namespaces, failure};
    if ((options.flags & CGP_SPAWN_NEW_SESSION) != 0 && ::setsid() < 0)
        return {session, errno};
    if (auto stdio = std::to_array(options.stdio);
        (options.flags & CGP_SPAWN_STDIO) != 0 && !renumber_descriptors(stdio))
        return {descriptors, errno};
    if ((options.flags & CGP_SPAWN_SET_USER) != 0 && !become(options))
        return {user, errno};
    if (options.directory != nullptr && ::chdir(options.directory) != 0)
        return {directory, errno};
    reset_signals((options.flags & CGP_SPAWN_KEEP_IGNORED) != 0, options.blocked_signals);
    tell(channel, {executing, 0});
    auto *const argv = const_cast<char *const *>(request.argv);
    auto *const environment =
        options.environment != nullptr ? const_cast<char *const *>(options.environment) : environ;
    ((options.flags & CGP_SPAWN_SEARCH_PATH) != 0 ? ::execvpe : ::execve)(program_of(request), argv,
                                                                          environment);
    return {executing, errno};
}

Error explain(const Report &report, const Launch &request) {
    constexpr std::array stages{"enter its group", "get a private /tmp and /dev/shm",
                                "start a session", "take its descriptors",
                                "change its user", "change its directory"};
    const std::string program = program_of(request);
    const char *advice = (request.options.flags & CGP_SPAWN_PRIVATE_TMP) != 0
                             ? "check its name, its permissions and PATH, and that it is not in "
                               "/tmp or /dev/shm, which are empty for this job"
                             : "check its name, its permissions and PATH";
    if (report.stage == executing)
        return {CGP_E_EXEC, fmt::format("cannot execute {}", quote(program)),
                Error::Detail{advice, "", program, report.number}};
    const Error error =
        os_error(report.number, fmt::format("the child could not {}", stages.at(report.stage)),
                 report.stage == directory ? request.options.directory : "");
    if (report.stage == namespaces)
        return error.explained(CGP_E_UNSUPPORTED,
                               "both must exist, and it takes CAP_SYS_ADMIN, or a user who may "
                               "make user namespaces (sysctl user.max_user_namespaces)");
    return report.stage == entering ? error
                                    : error.explained(CGP_E_INVALID, "check the spawn options");
}

bool has_started_or_ended(pid_t child) {
    siginfo_t info{};
    if (::waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0)
        return true;
    // In the /proc of another PID namespace, that number is another process.
    std::array<char, 16> self{};
    if (::readlink("/proc/self", self.data(), self.size() - 1) < 0 ||
        self.data() != std::to_string(::getpid()))
        return false;
    const auto process = read_process(child);
    return !process || process->executed;
}

// Waits until the child has executed its program or ended. Nothing if it never got to speak.
std::optional<Report> last_report(const Fd &channel, pid_t pid, Deadline deadline) {
    // The channel stays open if another thread of the host has forked with it.
    while (!deadline.at_most(200).wait(channel.get(), POLLRDHUP)) {
        if (has_started_or_ended(pid))
            break;
        if (deadline.passed())
            throw Error(CGP_E_TIMED_OUT, "the child did not reach its program in time",
                        "thaw the group, and check the file system that holds the program");
    }
    std::optional<Report> last;
    Report report{};
    ssize_t size = 0;
    while ((size = ::recv(channel.get(), &report, sizeof report, MSG_DONTWAIT)) > 0)
        last = report;
    if (size < 0 && errno != EAGAIN)
        throw os_error(errno, "cannot hear from a child");
    return last;
}

void discard(pid_t pid) {
    ::kill(pid, SIGKILL);
    // A child that v1 holds frozen cannot die yet, and is left to the caller's wait.
    Deadline grace(2000);
    while (::waitpid(pid, nullptr, WNOHANG) == 0 && grace.pause_for_exit(pid)) {
    }
}

} // namespace

std::pair<Fd, Fd> child_channel() {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
        throw os_error(errno, "cannot make a channel to a child");
    return {Fd(ends[0]), Fd(ends[1])};
}

int enter_cgroups(const std::vector<Fd> &procs_files, bool maybe_protected) noexcept {
    for (const Fd &file : procs_files)
        if (const int failure = write_once(file.get(), "0"))
            return failure;
    return maybe_protected ? drop_protection() : 0;
}

std::optional<int32_t> launch(const Launch &request, Deadline deadline) {
    auto [ours, theirs] = child_channel();
    // In a daemon that has closed its standard descriptors, redirection would overwrite this one.
    if (theirs.get() < 3 && !(theirs = Fd(::fcntl(theirs.get(), F_DUPFD_CLOEXEC, 3))))
        throw os_error(errno, "cannot make a channel to a child");
    // Asked here, since a new process pays several times as much for its first look into /proc.
    const bool maybe_protected = oom_protected().value_or(true);
    std::optional<PrivateTmp> private_tmp;
    if ((request.options.flags & CGP_SPAWN_PRIVATE_TMP) != 0)
        private_tmp.emplace();
    pid_t pid = -1;
    int failure = 0;
    {
        const SignalsBlocked blocked;
        pid = request.cgroup >= 0 ? clone_into(request.cgroup) : raw_fork();
        failure = errno;
        if (pid == 0) {
            tell(theirs, become_job(request, maybe_protected, private_tmp, theirs));
            ::_exit(127);
        }
    }
    // Old kernels give ENOSYS or E2BIG, and container filters EPERM.
    if (pid < 0 && request.cgroup >= 0 && failure != EAGAIN)
        return std::nullopt;
    if (pid < 0)
        throw os_error(failure, "cannot start a process")
            .explained(CGP_E_SYSTEM, "check the group's limit on processes, and free memory");
    theirs = Fd();

    try {
        const auto report = last_report(ours, pid, deadline);
        if (report && report->number == 0)
            return pid;
        if (report)
            throw explain(*report, request);
        if (request.cgroup < 0)
            throw Error(CGP_E_SYSTEM, "the child was killed before its program started",
                        "check that the group's memory limit leaves room for a process");
    } catch (...) {
        discard(pid);
        throw;
    }
    // Some kernels kill a process that is born in a cgroup on which cgroup.kill was ever used.
    discard(pid);
    return std::nullopt;
}

bool kernel_clones_into_cgroups() {
    // No descriptor can have this number, so no process results.
    return clone_into(INT_MAX) < 0 && errno == EBADF;
}

} // namespace cgp
