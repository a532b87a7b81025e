// The limit on locked memory, while programs are loaded.
#pragma once

#include <mutex>
#include <sys/resource.h>

namespace cgp {

// Before Linux 5.11 programs count against RLIMIT_MEMLOCK. libbpf raises it for good, and jobs
// would inherit that.
class MemlockRestored {
public:
    MemlockRestored() : only_one_(mutex()) { known_ = ::getrlimit(RLIMIT_MEMLOCK, &saved_) == 0; }
    ~MemlockRestored() {
        if (known_)
            ::setrlimit(RLIMIT_MEMLOCK, &saved_);
    }
    MemlockRestored(const MemlockRestored &) = delete;
    MemlockRestored &operator=(const MemlockRestored &) = delete;

    bool raise() const {
        const rlimit unlimited{RLIM_INFINITY, RLIM_INFINITY};
        const rlimit hard{saved_.rlim_max, saved_.rlim_max};
        return known_ && (::setrlimit(RLIMIT_MEMLOCK, &unlimited) == 0 ||
                          ::setrlimit(RLIMIT_MEMLOCK, &hard) == 0);
    }

private:
    static std::mutex &mutex() {
        static std::mutex one;
        return one;
    }
    std::lock_guard<std::mutex> only_one_;
    rlimit saved_{};
    bool known_ = false;
};

} // namespace cgp
