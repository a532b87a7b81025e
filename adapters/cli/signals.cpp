#include "signals.hpp"

#include "common/text.hpp"
#include "text.hpp"

#include <fmt/core.h>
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

Signals::Signals() {
    sigset_t held;
    sigfillset(&held);
    for (const int number : {SIGILL, SIGBUS, SIGFPE, SIGSEGV, SIGTRAP, SIGSYS, SIGTTIN, SIGTTOU})
        sigdelset(&held, number);
    // If the caller ignores SIGCHLD, the kernel throws a child's status away.
    std::signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &held, nullptr);
    descriptor_ = adapter::Descriptor(signalfd(-1, &held, SFD_CLOEXEC | SFD_NONBLOCK));
    if (!descriptor_)
        adapter::fail_errno("open", "a descriptor for signals");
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

void stop_self() {
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    raise(SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &stop, nullptr);
    sigprocmask(SIG_BLOCK, &stop, nullptr);
}

int signal_from_text(const std::string &text) {
    if (const auto number = whole_number(text);
        number && *number >= 1 && *number <= static_cast<uint64_t>(SIGRTMAX))
        return static_cast<int>(*number);
    for (const auto &[number, name] : names)
        if (adapter::equal_ignoring_case(text, name) ||
            adapter::equal_ignoring_case(text, signal_name(number)))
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
