#include "sys/fd.hpp"

#include "model/error.hpp"
#include "model/size.hpp"

#include <boost/filesystem/directory.hpp>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fcntl.h>
#include <unistd.h>

namespace cgp {
namespace {

constexpr size_t largest_file = 64 * MiB;

constexpr size_t piece = 8192;

// A read of fewer than `least` bytes is the last.
int read_pieces(int fd, std::string &text, bool from_start, size_t least) {
    std::array<char, piece> buffer; // NOLINT(*-member-init): filled by the read
    text.clear();
    while (text.size() <= largest_file) {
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

int read_to_end(int fd, std::string &text) {
    return read_pieces(fd, text, false, 1);
}

int read_short_records(int fd, std::string &text) {
    // The kernel fills a page with as many as fit.
    return read_pieces(fd, text, false, 2048);
}

int read_record(int fd, std::string &text) {
    return read_pieces(fd, text, true, piece);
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

std::vector<std::string> names_in(const std::string &directory) {
    std::vector<std::string> names;
    boost::system::error_code failure;
    for (boost::filesystem::directory_iterator entry(directory, failure), end;
         !failure && entry != end; entry.increment(failure))
        names.push_back(entry->path().filename().string());
    if (failure && !means_gone(failure.value()))
        throw os_error(failure.value(), "cannot list a directory", directory);
    std::sort(names.begin(), names.end());
    return names;
}

bool means_gone(int number) {
    return number == ENOENT || number == ENODEV || number == ESRCH;
}

} // namespace cgp
