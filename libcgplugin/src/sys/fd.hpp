// An owned file descriptor, and reads and writes of whole files and directories.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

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

// These return 0 or an errno, and retry after a signal.

// Reads from the descriptor's position to the end; EFBIG past 64 MiB.
int read_to_end(int fd, std::string &text);
// The same for a control file, whose end shows without another read.
int read_short_records(int fd, std::string &text);
// Reads from the start a file that the kernel prints in one piece, usually in one call.
int read_record(int fd, std::string &text);
// One write, since a control file takes each write as a whole command. Async-signal-safe.
int write_once(int fd, std::string_view text);

// Nothing if the file is not there, or belonged to a process or cgroup that has gone.
std::optional<std::string> read_file(const std::string &path);
// The sorted names in a directory; none if it is not there.
std::vector<std::string> names_in(const std::string &directory);
bool means_gone(int number);

} // namespace cgp
