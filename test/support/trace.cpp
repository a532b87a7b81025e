#include "trace.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <system_error>
#include <unistd.h>

namespace trace {
namespace {

// No kernel has these calls.
constexpr long begin_marker = 100001;
constexpr long end_marker = 100002;

bool can_fail(long call) {
    constexpr std::array<long, 9> never{SYS_getpid, SYS_geteuid,        SYS_clock_gettime,
                                        SYS_futex,  SYS_rt_sigprocmask, SYS_clock_nanosleep,
                                        SYS_close,  SYS_munmap,         SYS_brk};
    return std::find(never.begin(), never.end(), call) == never.end();
}

bool amid_long_read(const std::vector<long> &calls) {
    constexpr size_t few = 4;
    return calls.size() >= few && std::count(calls.end() - few, calls.end(), SYS_read) == few;
}

// A sanitizer maps memory, asks for its signal stack, and probes addresses by writing to a pipe. It
// survives none of them failing.
bool made_by_sanitizer([[maybe_unused]] const std::vector<long> &calls) {
#ifdef __SANITIZE_ADDRESS__
    const auto is_pipe = [](long call) { return call == SYS_pipe || call == SYS_pipe2; };
    return calls.back() == SYS_mmap || calls.back() == SYS_sigaltstack || is_pipe(calls.back()) ||
           (calls.size() > 1 && is_pipe(calls[calls.size() - 2]));
#else
    return false;
#endif
}

void check(long result) {
    if (result < 0)
        throw std::system_error(errno, std::generic_category(), "tracing");
}

[[noreturn]] void be_traced(const std::function<int()> &work) noexcept {
    ::ptrace(PTRACE_TRACEME, 0, nullptr, nullptr);
    ::kill(::getpid(), SIGSTOP);
    ::_exit(work());
}

Result killed(pid_t child, Result result) {
    ::kill(child, SIGKILL);
    check(::waitpid(child, &result.status, 0));
    return result;
}

} // namespace

void begin() {
    ::syscall(begin_marker);
}

void end() {
    ::syscall(end_marker);
}

Result run(const std::function<int()> &work, std::optional<Fault> fault) {
    const pid_t child = ::fork();
    check(child);
    if (child == 0)
        be_traced(work);
    Result result;
    check(::waitpid(child, &result.status, 0));
    check(::ptrace(PTRACE_SETOPTIONS, child, nullptr, PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL));

    bool inside = false;
    bool entering = true;
    int error = 0; // for the call that is under way
    size_t fallible = 0;
    for (long signal = 0;;) {
        check(::ptrace(PTRACE_SYSCALL, child, nullptr, signal));
        check(::waitpid(child, &result.status, 0));
        if (!WIFSTOPPED(result.status))
            return result;
        signal = WSTOPSIG(result.status) == (SIGTRAP | 0x80) ? 0 : WSTOPSIG(result.status);
        if (signal != 0)
            continue;
        user_regs_struct registers{};
        check(::ptrace(PTRACE_GETREGS, child, nullptr, &registers));
        const auto call = static_cast<long>(registers.orig_rax);
        if (!entering && error != 0) {
            registers.rax = -error;
            check(::ptrace(PTRACE_SETREGS, child, nullptr, &registers));
            error = 0;
        } else if (entering && (call == begin_marker || call == end_marker)) {
            inside = call == begin_marker;
        } else if (entering && inside) {
            result.calls.push_back(call);
            if (fault && can_fail(call) &&
                !(fault->spares_long_reads && amid_long_read(result.calls)) &&
                !made_by_sanitizer(result.calls) && fallible++ == fault->index) {
                registers.orig_rax = -1; // the kernel skips it
                check(::ptrace(PTRACE_SETREGS, child, nullptr, &registers));
                error = fault->error;
                result.injected = true;
                if (error == 0)
                    return killed(child, std::move(result));
            }
        }
        entering = !entering;
    }
}

} // namespace trace
