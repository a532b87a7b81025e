#include "base/lock.hpp"

#include "base/error.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

namespace cgp {
namespace {

// FNV-1a. Every release must pick the same byte for a name.
off_t byte_for(std::string_view name) {
    uint64_t hash = 0xcbf29ce484222325;
    for (const char c : name)
        hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
    return static_cast<off_t>(hash >> 34);
}

} // namespace

Fd lock_file(const std::string &path, Deadline deadline) {
    Fd file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
    if (!file || ::fchmod(file.get(), 0600) != 0)
        throw file_error(errno, "open", path);
    // The kernel's wait for a lock takes no timeout.
    while (::flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK && errno != EINTR)
            throw file_error(errno, "lock", path);
        if (!deadline.pause())
            return {};
    }
    return file;
}

bool Lock::set(bool locked) const {
    if (whole_file_)
        return ::flock(file_.get(), locked ? LOCK_EX | LOCK_NB : LOCK_UN) == 0;
    struct flock range {};
    range.l_type = locked ? F_WRLCK : F_UNLCK;
    range.l_start = byte_for(name_);
    range.l_len = 1;
    return ::fcntl(file_.get(), F_OFD_SETLK, &range) == 0;
}

void Lock::acquire(Deadline deadline) {
    if (owner_ == std::this_thread::get_id()) {
        ++depth_;
        return;
    }
    // Not the thing itself, which other users might lock too. One empty file serves every
    // name, each as a byte of its own.
    const uid_t user = ::geteuid();
    const std::string path =
        user == 0 ? "/run/cgplugin.lock" : fmt::format("/run/user/{}/cgplugin.lock", user);
    const auto timed_out = [&] {
        return Error(CGP_E_TIMED_OUT, fmt::format("the lock for {} stayed taken", name_),
                     {.advice = "find its holder with fuser, and resume or end it", .path = path});
    };
    // The system clock, since ThreadSanitizer cannot follow a wait on the steady one.
    std::unique_lock among_threads(mutex_, std::chrono::system_clock::now() +
                                               std::chrono::milliseconds(deadline.remaining_ms()));
    if (!among_threads)
        throw timed_out();

    // O_CREAT costs a lock on the directory, even where the file exists.
    constexpr int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW;
    file_ = Fd(::open(path.c_str(), flags));
    if (!file_ && errno == ENOENT)
        file_ = Fd(::open(path.c_str(), flags | O_CREAT, 0600));
    whole_file_ = !file_ && (errno == ENOENT || errno == EACCES || errno == EROFS);
    if (whole_file_)
        file_ = Fd(::open(fallback_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!file_ && whole_file_ && means_gone(errno))
        throw Error(CGP_E_GONE, "the directory to lock has been removed",
                    {.advice = "try again", .path = fallback_});
    if (!file_)
        throw file_error(errno, "open the lock", path);
    while (!set(true)) {
        const int failure = errno;
        const bool taken = failure == EAGAIN || failure == EACCES || failure == EINTR;
        if (!taken || !deadline.pause()) {
            file_ = Fd();
            throw taken ? timed_out() : file_error(failure, "take the lock", path);
        }
    }
    owner_ = std::this_thread::get_id();
    depth_ = 1;
    among_threads.release();
}

void Lock::release() noexcept {
    if (owner_ != std::this_thread::get_id() || --depth_ > 0)
        return;
    // Closing alone would leave it to a child that was forked meanwhile.
    set(false);
    file_ = Fd();
    owner_ = std::thread::id();
    mutex_.unlock();
}

} // namespace cgp
