#include "base/fork.hpp"

#include <algorithm>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace cgp {

pid_t raw_fork(long exit_signal) {
#ifdef __s390__
    return static_cast<pid_t>(::syscall(SYS_clone, 0L, exit_signal, 0L, 0L, 0L));
#else
    return static_cast<pid_t>(::syscall(SYS_clone, exit_signal, 0L, 0L, 0L, 0L));
#endif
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
