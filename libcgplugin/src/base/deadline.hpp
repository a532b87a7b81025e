// The end of a wait, and the ways to wait for it.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>

namespace cgp {

// What a timeout of 0 stands for in the C header.
constexpr uint32_t timeout_or_default(uint32_t milliseconds = 0) {
    return milliseconds != 0 ? milliseconds : 30000;
}

class Deadline {
public:
    using Clock = std::chrono::steady_clock;

    explicit Deadline(uint32_t milliseconds)
        : end_(Clock::now() + std::chrono::milliseconds(milliseconds)) {}

    bool passed() const { return Clock::now() >= end_; }
    int remaining_ms() const;
    // This deadline, or a sooner one.
    Deadline at_most(uint32_t milliseconds) const;

    // Waits for poll events on a descriptor; false at the deadline.
    bool wait(int fd, short events) const;
    // For what the kernel offers no event: sleeps a little longer each time; false at the deadline.
    bool pause();
    // A step of a loop that waits for a process to exit: by its pidfd, or before Linux 5.3 a pause.
    // Input on one of `outputs` ends the step too.
    bool pause_for_exit(int32_t pid, std::array<int, 2> outputs = {-1, -1}) noexcept;

private:
    Clock::time_point end_;
    std::chrono::microseconds pause_{100};
};

} // namespace cgp
