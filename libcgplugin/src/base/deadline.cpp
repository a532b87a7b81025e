#include "base/deadline.hpp"

#include "base/error.hpp"
#include "base/fd.hpp"

#include <algorithm>
#include <cerrno>
#include <climits>
#include <poll.h>
#include <thread>
#include <unistd.h>

namespace cgp {

int Deadline::remaining_ms() const {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(end_ - Clock::now()).count();
    return static_cast<int>(std::clamp<int64_t>(left, 0, INT_MAX));
}

Deadline Deadline::at_most(uint32_t milliseconds) const {
    Deadline sooner(milliseconds);
    sooner.end_ = std::min(sooner.end_, end_);
    return sooner;
}

bool Deadline::wait(int fd, short events) const {
    pollfd entry{.fd = fd, .events = events};
    while (!passed()) {
        const int ready = ::poll(&entry, 1, remaining_ms());
        if (ready > 0)
            return true;
        if (ready < 0 && errno != EINTR)
            throw file_error(errno, "wait for", "the kernel");
    }
    return false;
}

bool Deadline::pause() {
    if (passed())
        return false;
    std::this_thread::sleep_for(std::min<Clock::duration>(pause_, end_ - Clock::now()));
    pause_ = std::min<std::chrono::microseconds>(pause_ * 2, std::chrono::milliseconds(20));
    return true;
}

bool Deadline::pause_for_exit(int32_t pid, std::array<int, 2> outputs) noexcept {
    constexpr long pidfd_open_call = 434; // Enterprise Linux 8's headers lack it
    const Fd process(static_cast<int>(::syscall(pidfd_open_call, pid, 0)));
    std::array<pollfd, 3> entries{
        {{process.get(), POLLIN, 0}, {outputs[0], POLLIN, 0}, {outputs[1], POLLIN, 0}}};
    // One that had exited already is not what the loop waits for, which must not spin.
    if (!process || passed() || ::poll(entries.data(), 1, 0) != 0)
        return pause();
    ::poll(entries.data(), entries.size(), remaining_ms());
    return true;
}

} // namespace cgp
