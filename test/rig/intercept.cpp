#include "rig/intercept.hpp"

#include "rig/system.hpp"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <thread>

namespace rig {
namespace {

#ifdef SECCOMP_USER_NOTIF_FLAG_CONTINUE

// Filters the calling thread, and returns the descriptor on which its calls arrive.
int divert_calls() {
    std::vector<sock_filter> code{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
    // The deciding thread needs the allocator too, so nobody may be stopped inside it.
    for (const uint32_t number : {SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise,
                                  SYS_brk, SYS_futex, SYS_rt_sigprocmask, SYS_sigaltstack,
                                  SYS_sched_yield, SYS_clock_gettime, SYS_exit, SYS_exit_group}) {
        code.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1));
        code.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
    }
    code.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF));
    const sock_fprog program{static_cast<unsigned short>(code.size()), code.data()};
    return static_cast<int>(
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program));
}

void answer(int listener, const std::function<int(const SystemCall &)> &decide) {
    seccomp_notif request{};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &request) != 0)
        return;
    SystemCall seen{request.data.nr, {}};
    std::copy_n(request.data.args, seen.arguments.size(), seen.arguments.begin());
    seccomp_notif_resp response{};
    response.id = request.id;
    response.error = -decide(seen);
    response.flags = response.error == 0 ? SECCOMP_USER_NOTIF_FLAG_CONTINUE : 0;
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

#else // Enterprise Linux 8

int divert_calls() {
    errno = ENOSYS;
    return -1;
}

void answer(int /*listener*/, const std::function<int(const SystemCall &)> & /*decide*/) {}

#endif

} // namespace

std::string_view SystemCall::written() const {
    if (number != SYS_write && number != SYS_pwrite64)
        return {};
    return {reinterpret_cast<const char *>(arguments[1]), arguments[2]};
}

void intercept(const std::function<void()> &action,
               const std::function<int(const SystemCall &)> &decide) {
    std::atomic<int> listener = 0;
    std::atomic<bool> done = false;
    std::exception_ptr failure;
    std::thread worker([&] {
        listener = divert_calls();
        listener.notify_one();
        try {
            expect_system(listener > 0, "seccomp");
            action();
        } catch (...) {
            failure = std::current_exception();
        }
        done = true;
    });
    listener.wait(0);
    // The listener hangs up when the thread is gone.
    const std::function<int(const SystemCall &)> allow = [](const SystemCall &) { return 0; };
    for (pollfd request{listener, POLLIN, 0}; listener > 0 && (request.revents & POLLHUP) == 0;)
        if (poll(&request, 1, -1) > 0 && (request.revents & POLLIN) != 0)
            answer(listener, done ? allow : decide);
    worker.join();
    close(listener);
    if (failure)
        std::rethrow_exception(failure);
}

int count_calls(const std::function<void()> &action, int number) {
    int count = 0;
    intercept(action, [&](const SystemCall &seen) {
        count += number < 0 || seen.number == number ? 1 : 0;
        return 0;
    });
    return count;
}

} // namespace rig
