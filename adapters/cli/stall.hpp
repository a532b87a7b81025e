// Tells a command that cannot end from one that takes its time to, or has chosen not to.
#pragma once

#include "common/handles.hpp"

#include <chrono>
#include <map>

namespace cli {

class StallDetector {
public:
    using Clock = std::chrono::steady_clock;

    StallDetector(cgp_group *group, std::chrono::milliseconds timeout)
        : group_(group), timeout_(timeout) {}

    // Starts looking, if the signal is a request to end.
    void note_signal(int signal_number);
    // A process with a thread that has not left state D for the whole timeout since that request.
    std::optional<int32_t> find_stuck();

private:
    struct Sleep {
        uint64_t context_switches;
        Clock::time_point since;
    };

    cgp_group *group_;
    std::chrono::milliseconds timeout_;
    Clock::time_point look_until_;
    std::map<int32_t, Sleep> sleeps_; // by thread
};

} // namespace cli
