#include "relay.hpp"

#include <unistd.h>

#include <algorithm>

namespace cli {
namespace {

bool sent_by_job(const signalfd_siginfo &info, pid_t child, cgp_group *group) {
    const auto sender = static_cast<pid_t>(info.ssi_pid);
    uint32_t contained = 0;
    if (sender > 0 && sender != child)
        cgp_group_contains(group, sender, &contained, nullptr);
    return sender == child || contained != 0;
}

// Whether the list had that signal from that sender.
bool remove_one(std::vector<signalfd_siginfo> &seen, const signalfd_siginfo &info) {
    const auto found = std::ranges::find_if(seen, [&](const signalfd_siginfo &other) {
        return other.ssi_signo == info.ssi_signo && other.ssi_pid == info.ssi_pid;
    });
    if (found == seen.end())
        return false;
    seen.erase(found);
    return true;
}

} // namespace

bool should_forward(const Delivery &delivery) {
    if (delivery.from_job)
        return false;
    if (!delivery.shares_process_group)
        return true;
    if (!delivery.from_kernel)
        return !delivery.to_process_group;
    // A terminal signals a whole process group, but tells only the leader of a hangup.
    switch (delivery.signal_number) {
    case SIGINT:
    case SIGQUIT:
    case SIGTSTP:
    case SIGTTIN:
    case SIGTTOU:
    case SIGWINCH:
        return false;
    case SIGHUP:
    case SIGCONT:
        return delivery.leads_session;
    default:
        return !delivery.to_process_group;
    }
}

Relay::Relay(pid_t child, cgp_group *group, Signals &signals,
             const std::function<void()> &if_killed)
    : child_(child), group_(group), signals_(signals),
      outer_(Witness::ProcessGroup::own, signals.descriptor(), if_killed),
      inner_(Witness::ProcessGroup::shared, signals.descriptor()) {}

void Relay::collect() {
    for (const signalfd_siginfo &info : inner_.take())
        seen_inside_.push_back(info);
    for (const signalfd_siginfo &info : outer_.take())
        seen_outside_.push_back(info);
}

bool Relay::was_sent_to_process_group(const signalfd_siginfo &info) {
    // The kernel signals the newest member of a process group first, so the witness has it by now.
    collect();
    const bool inside = remove_one(seen_inside_, info);
    return !remove_one(seen_outside_, info) && inside && outer_.pid() > 0;
}

void Relay::forward(const signalfd_siginfo &info) {
    const int number = static_cast<int>(info.ssi_signo);
    const bool to_process_group = was_sent_to_process_group(info);
    const pid_t childs_process_group = getpgid(child_);
    // A stop signal that we passed on may have come after the SIGCONT that the command got itself.
    const bool owed = number == SIGCONT && std::exchange(forwarded_stop_, false);
    if (!owed && !should_forward({number, info.ssi_code == SI_KERNEL,
                                  sent_by_job(info, child_, group_), to_process_group,
                                  childs_process_group == getpgrp(), getsid(0) == getpid()}))
        return;
    forwarded_stop_ = forwarded_stop_ || is_terminal_stop(number);
    if (info.ssi_code == SI_QUEUE) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the union as a number
        sigqueue(child_, number, {.sival_ptr = reinterpret_cast<void *>(info.ssi_ptr)});
    } else {
        // In our place, it would lead the process group that was meant.
        kill(to_process_group && childs_process_group == child_ ? -child_ : child_, number);
    }
}

std::vector<int> Relay::forward_pending() {
    std::vector<int> numbers;
    while (const auto info = signals_.next()) {
        const bool from_witness =
            info->ssi_signo == SIGCONT && static_cast<pid_t>(info->ssi_pid) == outer_.pid();
        if (is_about_child(*info) || from_witness)
            continue;
        forward(*info);
        numbers.push_back(static_cast<int>(info->ssi_signo));
    }
    // What only a witness got must not be taken for the copy of a later signal.
    seen_inside_.clear();
    seen_outside_.clear();
    forwarded_stop_ = false;
    return numbers;
}

void Relay::stop_with_child(int signal_number) {
    // Stopping would discard a SIGCONT that has just come. Without the witness, nothing would wake
    // us if the child alone is continued or killed.
    if (is_pending(SIGCONT) || (signal_number == SIGSTOP && outer_.pid() < 0))
        return;
    outer_.continue_caller_with(child_);
    take_default_action(signal_number);
    collect();
}

} // namespace cli
