#include "stall.hpp"

#include "common/cgroup_tree.hpp"
#include "signals.hpp"
#include "system.hpp"

namespace cli {

void StallDetector::note_signal(int signal_number) {
    if (!asks_to_end(static_cast<uint32_t>(signal_number)))
        return;
    // The others may mean "reload" or "cancel this step", and a later stall is no concern of ours.
    look_until_ = signal_number == SIGTERM ? Clock::time_point::max()
                                           : std::max(look_until_, Clock::now() + timeout_);
}

std::optional<int32_t> StallDetector::find_stuck() {
    const Clock::time_point now = Clock::now();
    if (now > look_until_ && sleeps_.empty())
        return std::nullopt;
    std::map<int32_t, Sleep> sleeps;
    for (const int32_t pid : pids_or_none(group_))
        for (const int32_t thread : ids_in(fmt::format("/proc/{}/task", pid))) {
            const std::string status = process_file(pid, fmt::format("task/{}/status", thread));
            if (status_field(status, "State") != "D")
                continue;
            const uint64_t switches =
                whole_number(status_field(status, "voluntary_ctxt_switches")).value_or(0);
            const auto known = sleeps_.find(thread);
            const bool goes_on =
                known != sleeps_.end() && known->second.context_switches == switches;
            if (goes_on && now - known->second.since >= timeout_)
                return pid;
            if (goes_on || now <= look_until_)
                sleeps.emplace(thread, goes_on ? known->second : Sleep{switches, now});
        }
    sleeps_ = std::move(sleeps);
    return std::nullopt;
}

} // namespace cli
