#include "base/fd.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

namespace cgp {
namespace {

constexpr size_t piece = 8192;

// A read of fewer than `least` bytes is the last.
int read_pieces(int fd, std::string &text, bool from_start, size_t least,
                size_t max_bytes = largest_file) {
    std::array<char, piece> buffer; // NOLINT(*-member-init): filled by the read
    text.clear();
    while (text.size() <= max_bytes) {
        const ssize_t count =
            from_start ? ::pread(fd, buffer.data(), buffer.size(), static_cast<off_t>(text.size()))
                       : ::read(fd, buffer.data(), buffer.size());
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return errno;
        text.append(buffer.data(), count);
        if (static_cast<size_t>(count) < least)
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

int read_to_end(int fd, std::string &text, size_t max_bytes) {
    return read_pieces(fd, text, false, 1, max_bytes);
}

int read_short_records(int fd, std::string &text) {
    // The kernel fills a page with as many as fit.
    return read_pieces(fd, text, false, 2048);
}

int read_record(int fd, std::string &text) {
    return read_pieces(fd, text, true, piece);
}

int write_once(int fd, std::string_view text) {
    // Bounded, since some files answer EINTR for as long as a signal is pending.
    for (int attempt = 0; attempt < 100; ++attempt) {
        const ssize_t count = ::write(fd, text.data(), text.size());
        if (count >= 0)
            return static_cast<size_t>(count) == text.size() ? 0 : E2BIG;
        if (errno != EINTR)
            break;
    }
    return errno;
}

int write_to_end(int fd, std::string_view text) {
    while (!text.empty()) {
        const ssize_t count = ::write(fd, text.data(), text.size());
        if (count < 0 && errno != EINTR)
            return errno;
        text.remove_prefix(count < 0 ? 0 : static_cast<size_t>(count));
    }
    return 0;
}

void reserve_descriptors(uint64_t count) {
    // Up to here the table doubles once at most.
    constexpr uint64_t few = 128;
    rlimit limit{};
    if (count <= few || ::getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    const Fd any(::open("/", O_PATH | O_CLOEXEC));
    const Fd last(::fcntl(any.get(), F_DUPFD_CLOEXEC,
                          static_cast<int>(std::min<uint64_t>(count, limit.rlim_cur) - 1)));
}

bool means_gone(int number) {
    return number == ENOENT || number == ENODEV || number == ESRCH;
}

} // namespace cgp
