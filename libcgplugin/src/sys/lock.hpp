// A named lock between threads and between one user's processes. It nests, and dies with its
// holder.
#pragma once

#include "sys/deadline.hpp"
#include "sys/fd.hpp"

#include <atomic>
#include <mutex>
#include <thread>

namespace cgp {

class Lock {
public:
    // `fallback` is a directory to lock instead, for a user who has no run-time directory.
    Lock(std::string name, std::string fallback)
        : name_(std::move(name)), fallback_(std::move(fallback)) {}

    void acquire(Deadline deadline);
    // Does nothing in a thread that does not hold it.
    void release() noexcept;

    class Held {
    public:
        Held(Lock &lock, Deadline deadline) : lock_(lock) { lock.acquire(deadline); }
        ~Held() { lock_.release(); }
        Held(const Held &) = delete;
        Held &operator=(const Held &) = delete;

    private:
        Lock &lock_;
    };

private:
    bool set(bool locked) const;

    std::string name_;
    std::string fallback_;
    std::timed_mutex mutex_;
    std::atomic<std::thread::id> owner_;
    unsigned depth_ = 0;
    // Open only while held, so that a child forked at another time cannot keep the lock alive.
    Fd file_;
    bool whole_file_ = false;
};

} // namespace cgp
