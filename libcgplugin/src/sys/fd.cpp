#include "sys/fd.hpp"

#include "model/error.hpp"
#include "model/size.hpp"

#include <array>
#include <cerrno>
#include <fcntl.h>
#include <unistd.h>

namespace cgp {
namespace {

constexpr size_t largest_file = 64 * MiB;

int read_pieces(int fd, std::string &text, bool one_record) {
    std::array<char, 8192> buffer; // NOLINT(*-member-init): filled by the read
    text.clear();
    while (text.size() <= largest_file) {
        const ssize_t count =
            one_record ? ::pread(fd, buffer.data(), buffer.size(), static_cast<off_t>(text.size()))
                       : ::read(fd, buffer.data(), buffer.size());
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return errno;
        text.append(buffer.data(), count);
        if (count == 0 || (one_record && static_cast<size_t>(count) < buffer.size()))
            return 0;
    }
    return EFBIG;
}

} // namespace

Fd::~Fd() {
    if (fd_ < 0)
        return;
    const int saved = errno;
    ::close(fd_);
    errno = saved;
}

int read_to_end(int fd, std::string &text) {
    return read_pieces(fd, text, false);
}

int read_record(int fd, std::string &text) {
    return read_pieces(fd, text, true);
}

int write_once(int fd, std::string_view text) {
    // v1 answers EINTR to a memory limit for as long as a signal is pending, so this is bounded.
    for (int attempt = 0; attempt < 100; ++attempt) {
        const ssize_t count = ::write(fd, text.data(), text.size());
        if (count >= 0)
            return static_cast<size_t>(count) == text.size() ? 0 : E2BIG;
        if (errno != EINTR)
            break;
    }
    return errno;
}

std::optional<std::string> read_file(const std::string &path) {
    const Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    std::string text;
    const int failure = fd ? read_to_end(fd.get(), text) : errno;
    if (means_gone(failure))
        return std::nullopt;
    if (failure != 0)
        throw os_error(failure, "cannot read a file", path);
    return text;
}

bool means_gone(int number) {
    return number == ENOENT || number == ENODEV || number == ESRCH;
}

} // namespace cgp
