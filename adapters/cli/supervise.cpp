#include "supervise.hpp"

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

namespace cli {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

bool sent_by_job(const signalfd_siginfo &info, pid_t child, cgp_group *group) {
    const auto sender = static_cast<pid_t>(info.ssi_pid);
    uint32_t contained = 0;
    if (sender > 0 && sender != child)
        cgp_group_contains(group, sender, &contained, nullptr);
    return sender == child || contained != 0;
}

void relay(const signalfd_siginfo &info, pid_t child, cgp_group *group) {
    const int number = static_cast<int>(info.ssi_signo);
    if (should_forward({number, info.ssi_code == SI_KERNEL, sent_by_job(info, child, group),
                        getpgid(child) == getpgrp(), getsid(0) == getpid()}))
        kill(child, number);
    if (number == SIGTSTP)
        stop_self();
}

void drain(cgp_watch *watch) {
    auto event = adapter::options<cgp_event>();
    while (watch != nullptr && cgp_watch_read(watch, &event, nullptr) == CGP_OK) {
    }
}

} // namespace

bool should_forward(const Delivery &delivery) {
    if (delivery.signal_number == SIGCHLD || delivery.from_job)
        return false;
    if (!delivery.from_kernel || !delivery.shares_process_group)
        return true;
    // A terminal signals the whole foreground process group, but tells only the leader of a hangup.
    switch (delivery.signal_number) {
    case SIGINT:
    case SIGQUIT:
    case SIGTSTP:
    case SIGWINCH:
        return false;
    case SIGHUP:
    case SIGCONT:
        return delivery.leads_session;
    default:
        return true;
    }
}

adapter::Watch watch_on_v1(cgp_context *context, cgp_group *group) {
    const uint32_t on_v1 = cgp_context_controllers(context) & ~cgp_context_v2_controllers(context);
    if ((on_v1 & CGP_CONTROLLER_MEMORY) == 0)
        return nullptr;
    auto watch = adapter::make<adapter::Watch>(cgp_watch_new);
    auto options = adapter::options<cgp_watch_options>();
    options.events = CGP_EVENT_OOM;
    adapter::call(cgp_watch_add, watch.get(), group, 0, &options);
    return watch;
}

int supervise(pid_t child, cgp_group *group, Signals &signals, cgp_watch *watch) {
    const auto stats = adapter::make<adapter::Stats>(cgp_stats_new);
    // Samples sharpen the peaks. A short command gets enough of them, and a long one costs little.
    std::chrono::milliseconds interval = 10ms;
    Clock::time_point next_sample = Clock::now() + interval;
    for (;;) {
        int status = 0;
        const pid_t ended = waitpid(child, &status, WNOHANG);
        if (ended == child)
            return status;
        if (ended < 0)
            adapter::fail_errno("wait for", "the command");

        pollfd sources[] = {{signals.descriptor(), POLLIN, 0},
                            {watch != nullptr ? cgp_watch_fd(watch) : -1, POLLIN, 0}};
        const auto wait = std::chrono::ceil<std::chrono::milliseconds>(next_sample - Clock::now());
        poll(sources, std::size(sources), static_cast<int>(std::max(wait, 0ms).count()));
        while (const auto info = signals.next())
            relay(*info, child, group);
        drain(watch);
        if (Clock::now() >= next_sample) {
            // A missed sample is no reason to end the command; the final one reports errors.
            cgp_group_sample(group,
                             CGP_SAMPLE_MEMORY | CGP_SAMPLE_CHARGED | CGP_SAMPLE_SWAP |
                                 CGP_SAMPLE_PIDS | CGP_SAMPLE_HUGETLB | CGP_SAMPLE_OOM,
                             stats.get(), nullptr);
            interval = std::min(interval * 11 / 10, 500ms);
            next_sample = Clock::now() + interval;
        }
    }
}

} // namespace cli
