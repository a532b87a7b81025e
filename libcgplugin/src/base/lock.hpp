// Locks between processes. Each dies with its holder.
#pragma once

#include "base/deadline.hpp"
#include "base/fd.hpp"

#include <atomic>
#include <mutex>
#include <thread>

namespace cgp {

// Locks a file of the caller's choice, as flock(1) does, for as long as the descriptor is open. It
// is made if need be, and private, since whoever can open it can hold it. Empty if it stays taken.
Fd lock_file(const std::string &path, Deadline deadline = Deadline(0));

// One of many that share a file. It nests, and excludes other threads too.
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
