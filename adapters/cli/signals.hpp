// Signals, taken from a descriptor instead of by handlers.
#pragma once

#include "base/fd.hpp"

#include <sys/signalfd.h>

#include <csignal>
#include <optional>
#include <string>

namespace cli {

// Holds back signals for the rest of the program's life, so that none ends it before it has
// cleaned up. The kernel still delivers a real fault.
class Signals {
public:
    // Holding TTIN and TTOU would let a program in the background take the terminal over.
    enum class Hold { all_but_terminal_access, all };
    explicit Signals(Hold hold = Hold::all_but_terminal_access);
    int descriptor() const { return descriptor_.get(); }
    std::optional<signalfd_siginfo> next();
    // The mask that the program was started with: bit N-1 for signal N.
    uint64_t blocked_before() const;

private:
    cgp::Fd descriptor_;
    sigset_t before_{};
};

// HUP, INT, QUIT or TERM, unless the caller ignores it, as nohup does.
bool asks_to_end(uint32_t signal_number);
// A SIGCHLD from the kernel, and not from kill(2).
bool is_about_child(const signalfd_siginfo &info);
// TSTP, TTIN or TTOU.
bool is_terminal_stop(int signal_number);
bool is_pending(int signal_number);
// Stops or ends as the signal does by default, without a core file. It returns once continued, or
// if the kernel discards the signal, as it does for the first process of a pid namespace.
void take_default_action(int signal_number);

// "TERM", "SIGTERM", "term" or "15".
int signal_from_text(const std::string &text);
// "SIGTERM", or "signal 40".
std::string signal_name(int signal_number);

} // namespace cli
