// Signals and job control under `run`: the command gets each signal once, as it would alone, and
// whoever waits for `run` sees the command stop and continue.
#pragma once

#include "common/handles.hpp"
#include "signals.hpp"
#include "witness.hpp"

namespace cli {

struct Delivery {
    int signal_number;
    bool from_kernel;
    bool from_job;
    bool to_process_group;     // as far as the witnesses can tell
    bool shares_process_group; // the command is in ours
    bool leads_session;        // we do
};
// False where the command has the signal already, or where it is not meant for the command.
bool should_forward(const Delivery &delivery);

class Relay {
public:
    // `if_killed` runs in a helper process, should SIGKILL end the caller.
    Relay(pid_t child, cgp_group *group, Signals &signals, const std::function<void()> &if_killed);

    // Passes on the signals that have come, and gives their numbers.
    std::vector<int> forward_pending();
    // Stops as the child has, and returns once either is continued or the child has ended.
    void stop_with_child(int signal_number);

private:
    void collect();
    bool was_sent_to_process_group(const signalfd_siginfo &info);
    void forward(const signalfd_siginfo &info);

    pid_t child_;
    cgp_group *group_;
    Signals &signals_;
    // pkill and pidof find all three of us by name, and the command not. Such a signal reaches the
    // outer witness too. Its pid lies between ours and the inner one's, so in either order of
    // pids it has the signal by the time that we and the inner one do.
    Witness outer_;
    Witness inner_;
    std::vector<signalfd_siginfo> seen_outside_;
    std::vector<signalfd_siginfo> seen_inside_;
    bool forwarded_stop_ = false;
};

} // namespace cli
