// What a library needs to make a child within somebody else's daemon, which may have other threads
// and signal handlers. All of it is async-signal-safe.
#pragma once

#include <csignal>
#include <cstdint>
#include <functional>
#include <span>
#include <sys/types.h>

namespace cgp {

// Like fork, but it runs none of the host's atfork handlers. The parent gets `exit_signal`, if any,
// when the child ends.
pid_t raw_fork(long exit_signal = SIGCHLD);

// Runs `body`, which must not return, in a process that is nobody's child and has every signal
// blocked. Its pid, or an errno below zero, is sent on the socket `answer`, if one is given. False,
// with errno set, if not even that could be done.
bool fork_orphan(const std::function<void()> &body, int answer = -1);

// Held across the fork, it keeps the host's handlers from running in the child.
class SignalsBlocked {
public:
    SignalsBlocked();
    ~SignalsBlocked();
    SignalsBlocked(const SignalsBlocked &) = delete;
    SignalsBlocked &operator=(const SignalsBlocked &) = delete;

private:
    sigset_t saved_{};
};

// Gives every signal its default action, and blocks signal N if `blocked` has bit N-1.
void reset_signals(bool keep_ignored = false, uint64_t blocked = 0);
// Gives each of `descriptors` the number of its place in the list, which it overwrites. Where that
// has -1, the number keeps what it has. False, with errno set, if one could not be moved.
bool renumber_descriptors(std::span<int> descriptors);
// A child that hangs must not keep the host's locks and sockets open.
void close_descriptors_from(int first);

} // namespace cgp
