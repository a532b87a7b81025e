#include "common/files.hpp"

#include "common/handles.hpp"

#include <fmt/core.h>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

namespace adapter {
namespace {

std::string read_open_file(const Descriptor &file, const std::string &path, size_t max_bytes) {
    const auto refuse_size = [&] {
        throw Failure(CGP_E_INVALID,
                      fmt::format("{} is larger than the limit of {} bytes; check that it is the "
                                  "file you meant",
                                  path, max_bytes));
    };
    struct stat status {};
    if (fstat(file.get(), &status) != 0 || fcntl(file.get(), F_SETFL, 0) != 0)
        fail_errno("read", path);
    if (S_ISREG(status.st_mode) && static_cast<uint64_t>(status.st_size) > max_bytes)
        refuse_size();

    std::string bytes;
    bytes.reserve(S_ISREG(status.st_mode) ? static_cast<size_t>(status.st_size) : 0);
    char block[16384];
    for (;;) {
        const ssize_t count = read(file.get(), block, sizeof block);
        if (count == 0)
            return bytes;
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            fail_errno("read", path);
        if (static_cast<size_t>(count) > max_bytes - bytes.size())
            refuse_size();
        bytes.append(block, static_cast<size_t>(count));
    }
}

// Without O_NONBLOCK, opening a FIFO that nobody writes would never return.
Descriptor open_to_read(const std::string &path) {
    return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
}

} // namespace

Descriptor::~Descriptor() {
    const int saved = errno;
    if (fd_ >= 0)
        close(fd_);
    errno = saved;
}

void fail_errno(std::string_view action, std::string_view path) {
    const int number = errno;
    throw Failure(
        CGP_E_SYSTEM,
        fmt::format("cannot {} {}: {}", action, path, std::generic_category().message(number)),
        number);
}

std::string read_file(const std::string &path, size_t max_bytes) {
    const Descriptor file = open_to_read(path);
    if (!file)
        fail_errno("open", path);
    return read_open_file(file, path, max_bytes);
}

std::optional<std::string> read_file_if_present(const std::string &path, size_t max_bytes) {
    const Descriptor file = open_to_read(path);
    if (!file && errno == ENOENT)
        return std::nullopt;
    if (!file)
        fail_errno("open", path);
    return read_open_file(file, path, max_bytes);
}

void write_all(int fd, std::string_view bytes, std::string_view path) {
    while (!bytes.empty()) {
        const ssize_t count = write(fd, bytes.data(), bytes.size());
        if (count < 0 && errno != EINTR)
            fail_errno("write", path);
        if (count > 0)
            bytes.remove_prefix(static_cast<size_t>(count));
    }
}

void remove_file(const std::string &path) {
    if (unlink(path.c_str()) != 0 && errno != ENOENT)
        fail_errno("remove", path);
}

void replace_file(const std::string &path, std::string_view bytes, mode_t mode, Durable durable) {
    // Renaming over /dev/null or /dev/stdout, as root, would damage the machine.
    struct stat status {};
    if (lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode))
        throw Failure(CGP_E_INVALID,
                      fmt::format("cannot replace {}: it is a link, a directory or a special "
                                  "file; name a plain file",
                                  path));

    // Hidden and of another suffix, so that programs which scan the directory pass it by.
    const size_t name_start = path.rfind('/') + 1;
    const std::string directory = name_start == 0 ? "./" : path.substr(0, name_start);
    std::string temporary = fmt::format("{}.{}.XXXXXX", directory, path.substr(name_start, 200));
    const Descriptor file(mkostemp(temporary.data(), O_CLOEXEC));
    if (!file)
        fail_errno("write", path);
    try {
        write_all(file.get(), bytes, path);
        if (fchmod(file.get(), mode) != 0 || (durable == Durable::yes && fsync(file.get()) != 0))
            fail_errno("write", path);
        if (rename(temporary.c_str(), path.c_str()) != 0)
            fail_errno("replace", path);
    } catch (...) {
        unlink(temporary.c_str());
        throw;
    }
    if (durable == Durable::yes) {
        // The new content is in place by now, so a file system that cannot do this is no failure.
        const Descriptor parent(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
        if (parent)
            fsync(parent.get());
    }
}

} // namespace adapter
