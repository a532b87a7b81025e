// An owned file descriptor, and reads and writes on one.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace cgp {

class Fd {
public:
    Fd() = default;
    explicit Fd(int fd) : fd_(fd) {}
    Fd(Fd &&other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
    Fd &operator=(Fd &&other) noexcept {
        std::swap(fd_, other.fd_);
        return *this;
    }
    // Leaves errno as it is, so that a failure can be reported after its scope has ended.
    ~Fd();

    int get() const { return fd_; }
    explicit operator bool() const { return fd_ >= 0; }

private:
    int fd_ = -1;
};

inline constexpr size_t largest_file = size_t{64} << 20U;

// These return 0 or an errno, and retry after a signal.

// Reads from the descriptor's position to the end; EFBIG past `max_bytes`.
int read_to_end(int fd, std::string &text, size_t max_bytes = largest_file);
// The same for a list that the kernel prints, whose end shows without another read.
int read_short_records(int fd, std::string &text);
// Reads from the start a file that the kernel prints in one piece, usually in one call.
int read_record(int fd, std::string &text);
// One write, for a file that takes each write as a whole command. Async-signal-safe.
int write_once(int fd, std::string_view text);
int write_to_end(int fd, std::string_view text);

// Makes room for that many at once. With threads, each doubling of the kernel's table waits for an
// RCU grace period.
void reserve_descriptors(uint64_t count);

// Whether an errno says that the file is not there, or that what it described has gone.
bool means_gone(int number);

} // namespace cgp
