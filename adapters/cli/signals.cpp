#include "signals.hpp"

#include "text.hpp"

#include <sys/prctl.h>
#include <unistd.h>

namespace cli {
namespace {

// sigabbrev_np() is too new for Enterprise Linux 8.
constexpr std::pair<int, const char *> names[] = {
    {SIGHUP, "HUP"},   {SIGINT, "INT"},   {SIGQUIT, "QUIT"},   {SIGILL, "ILL"},   {SIGTRAP, "TRAP"},
    {SIGABRT, "ABRT"}, {SIGBUS, "BUS"},   {SIGFPE, "FPE"},     {SIGKILL, "KILL"}, {SIGUSR1, "USR1"},
    {SIGSEGV, "SEGV"}, {SIGUSR2, "USR2"}, {SIGPIPE, "PIPE"},   {SIGALRM, "ALRM"}, {SIGTERM, "TERM"},
    {SIGCHLD, "CHLD"}, {SIGCONT, "CONT"}, {SIGSTOP, "STOP"},   {SIGTSTP, "TSTP"}, {SIGURG, "URG"},
    {SIGXCPU, "XCPU"}, {SIGXFSZ, "XFSZ"}, {SIGWINCH, "WINCH"}, {SIGSYS, "SYS"}};

} // namespace

Signals::Signals(Hold hold) {
    sigset_t held;
    sigfillset(&held);
    if (hold != Hold::all) {
        sigdelset(&held, SIGTTIN);
        sigdelset(&held, SIGTTOU);
    }
    // If the caller ignores SIGCHLD, the kernel throws a child's status away.
    std::signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &held, &before_);
    descriptor_ = cgp::Fd(signalfd(-1, &held, SFD_CLOEXEC | SFD_NONBLOCK));
    if (!descriptor_)
        throw cgp::file_error(errno, "open", "a descriptor for signals");
}

uint64_t Signals::blocked_before() const {
    uint64_t bits = 0;
    for (int number = 1; number <= 64; ++number)
        if (sigismember(&before_, number) == 1)
            bits |= uint64_t{1} << (number - 1);
    return bits;
}

std::optional<signalfd_siginfo> Signals::next() {
    signalfd_siginfo info{};
    if (read(descriptor_.get(), &info, sizeof info) != sizeof info)
        return std::nullopt;
    return info;
}

bool asks_to_end(uint32_t signal_number) {
    const int number = static_cast<int>(signal_number);
    struct sigaction action {};
    return (number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM) &&
           sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN;
}

bool is_about_child(const signalfd_siginfo &info) {
    return info.ssi_signo == SIGCHLD && info.ssi_code > 0;
}

bool is_terminal_stop(int signal_number) {
    return signal_number == SIGTSTP || signal_number == SIGTTIN || signal_number == SIGTTOU;
}

bool is_pending(int signal_number) {
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, signal_number) == 1;
}

void take_default_action(int signal_number) {
    // Our core file would overwrite the command's. RLIMIT_CORE does not hold for a piped one.
    if (signal_number != SIGSTOP && !is_terminal_stop(signal_number))
        prctl(PR_SET_DUMPABLE, 0);
    const auto disposition = std::signal(signal_number, SIG_DFL);
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, signal_number);
    // To the process, so that it merges with one that is pending there.
    kill(getpid(), signal_number);
    sigprocmask(SIG_UNBLOCK, &one, nullptr);
    sigprocmask(SIG_BLOCK, &one, nullptr);
    if (disposition != SIG_ERR)
        std::signal(signal_number, disposition);
}

int signal_from_text(const std::string &text) {
    if (const auto number = whole_number(text);
        number && *number >= 1 && *number <= static_cast<uint64_t>(SIGRTMAX))
        return static_cast<int>(*number);
    for (const auto &[number, name] : names)
        if (cgp::equal_ignoring_case(text, name) ||
            cgp::equal_ignoring_case(text, signal_name(number)))
            return number;
    fail(fmt::format("'{}' is no signal: give a name such as TERM, or a number from 1 to {}", text,
                     SIGRTMAX));
}

std::string signal_name(int signal_number) {
    for (const auto &[number, name] : names)
        if (number == signal_number)
            return fmt::format("SIG{}", name);
    return fmt::format("signal {}", signal_number);
}

} // namespace cli
