// Points in time that other processes can compare.
#pragma once

#include <cstdint>
#include <ctime>

namespace cgp {

inline uint64_t microseconds(const timespec &time) {
    return static_cast<uint64_t>(time.tv_sec) * 1000000 +
           static_cast<uint64_t>(time.tv_nsec) / 1000;
}

inline uint64_t clock_usec(clockid_t clock) {
    timespec now{};
    ::clock_gettime(clock, &now);
    return microseconds(now);
}

inline uint64_t boot_clock_usec() {
    return clock_usec(CLOCK_BOOTTIME);
}

} // namespace cgp
