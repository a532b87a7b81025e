// Whole files, read within a bound and replaced atomically. Errors are adapter::Failure.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace adapter {

class Descriptor {
public:
    explicit Descriptor(int fd = -1) : fd_(fd) {}
    Descriptor(Descriptor &&other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
    Descriptor &operator=(Descriptor &&other) noexcept {
        std::swap(fd_, other.fd_);
        return *this;
    }
    ~Descriptor();
    int get() const { return fd_; }
    explicit operator bool() const { return fd_ >= 0; }

private:
    int fd_;
};

// Throws "cannot ACTION PATH: REASON" for the current errno.
[[noreturn]] void fail_errno(std::string_view action, std::string_view path);

// The bytes of a file or pipe. More than max_bytes is an error.
std::string read_file(const std::string &path, size_t max_bytes);
// The same, but a file that does not exist is no error.
std::optional<std::string> read_file_if_present(const std::string &path, size_t max_bytes);

void write_all(int fd, std::string_view bytes, std::string_view path);
// A file that does not exist is no error.
void remove_file(const std::string &path);

// Readers see the old content or the new, never a part. The mode is exact, whatever the umask.
// A durable replacement also survives a power cut, at the price of two disk flushes.
enum class Durable : bool { no, yes };
void replace_file(const std::string &path, std::string_view bytes, mode_t mode = 0644,
                  Durable durable = Durable::yes);

} // namespace adapter
