#include "base/fork.hpp"

#include <algorithm>
#include <cerrno>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

namespace cgp {

pid_t raw_fork(long exit_signal) {
#ifdef __s390__
    return static_cast<pid_t>(::syscall(SYS_clone, 0L, exit_signal, 0L, 0L, 0L));
#else
    return static_cast<pid_t>(::syscall(SYS_clone, exit_signal, 0L, 0L, 0L, 0L));
#endif
}

bool fork_orphan(const std::function<void()> &body, int answer) {
    const SignalsBlocked blocked;
    // Without an exit signal the host never hears of the child in between.
    const pid_t between = raw_fork(0);
    if (between == 0) {
        const pid_t orphan = raw_fork();
        if (orphan == 0)
            body();
        const int32_t result = orphan > 0 ? orphan : -errno;
        if (answer >= 0)
            ::send(answer, &result, sizeof result, MSG_NOSIGNAL);
        ::_exit(0);
    }
    while (between > 0 && ::waitpid(between, nullptr, __WALL) < 0 && errno == EINTR) {
    }
    return between > 0;
}

SignalsBlocked::SignalsBlocked() {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &saved_);
}

SignalsBlocked::~SignalsBlocked() {
    ::pthread_sigmask(SIG_SETMASK, &saved_, nullptr);
}

void reset_signals(bool keep_ignored, uint64_t blocked) {
    sigset_t mask;
    ::sigemptyset(&mask);
    for (int number = 1; number < NSIG; ++number) {
        if (number <= 64 && (blocked >> (number - 1) & 1) != 0)
            ::sigaddset(&mask, number);
        struct sigaction action {};
        if (keep_ignored && ::sigaction(number, nullptr, &action) == 0 &&
            action.sa_handler == SIG_IGN)
            continue;
        action = {};
        ::sigaction(number, &action, nullptr);
    }
    ::pthread_sigmask(SIG_SETMASK, &mask, nullptr);
}

bool renumber_descriptors(std::span<int> descriptors) {
    const int count = static_cast<int>(descriptors.size());
    // Copies first, since any of them may have the number that another is to get.
    for (int &fd : descriptors)
        if (fd >= 0 && fd < count && (fd = ::fcntl(fd, F_DUPFD_CLOEXEC, count)) < 0)
            return false;
    for (int place = 0; place < count; ++place)
        if (descriptors[place] >= 0 && ::dup2(descriptors[place], place) < 0)
            return false;
    return true;
}

void close_descriptors_from(int first) {
    // From Linux 5.9. Enterprise Linux 8's headers lack the number.
    constexpr long close_range_call = 436;
    rlimit limit{};
    if (::syscall(close_range_call, first, ~0U, 0U) != 0 && ::getrlimit(RLIMIT_NOFILE, &limit) == 0)
        // Some containers allow a billion, which would take minutes.
        for (rlim_t fd = first; fd < std::min<rlim_t>(limit.rlim_cur, 65536); ++fd)
            ::close(static_cast<int>(fd));
}

} // namespace cgp
