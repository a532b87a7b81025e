#include "base/files.hpp"

#include "base/error.hpp"
#include "base/fd.hpp"

#include <boost/filesystem.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace cgp {
namespace {

namespace fs = boost::filesystem;

// Hidden and of another suffix, so that programs which scan the directory pass it by.
Fd open_draft(const fs::path &target, bool locked, std::string &draft) {
    if (locked) {
        draft = target.string() + ".new";
        ::unlink(draft.c_str());
        return Fd(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    }
    const std::string name = fmt::format(".{}.XXXXXX", target.filename().string().substr(0, 200));
    draft = (target.parent_path() / name).string();
    return Fd(::mkostemp(draft.data(), O_CLOEXEC));
}

} // namespace

std::optional<std::string> read_file(const std::string &path) {
    const Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    std::string text;
    const int failure = fd ? read_to_end(fd.get(), text) : errno;
    if (means_gone(failure))
        return std::nullopt;
    if (failure != 0)
        throw file_error(failure, "read", path);
    return text;
}

std::optional<std::string> read_input_if_present(const std::string &path, size_t max_bytes) {
    // Without O_NONBLOCK, opening a FIFO that nobody writes would never return.
    const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
    if (!file && errno == ENOENT)
        return std::nullopt;
    if (!file)
        throw file_error(errno, "open", path);
    struct stat status {};
    if (::fstat(file.get(), &status) != 0 || ::fcntl(file.get(), F_SETFL, 0) != 0)
        throw file_error(errno, "read", path);
    std::string bytes;
    const bool too_large =
        S_ISREG(status.st_mode) && static_cast<uint64_t>(status.st_size) > max_bytes;
    const int failure = too_large ? EFBIG : read_to_end(file.get(), bytes, max_bytes);
    if (failure == EFBIG)
        throw Error(CGP_E_INVALID,
                    fmt::format("{} is larger than the limit of {} bytes", path, max_bytes),
                    "check that it is the file you meant");
    if (failure != 0)
        throw file_error(failure, "read", path);
    return bytes;
}

std::string read_input(const std::string &path, size_t max_bytes) {
    auto bytes = read_input_if_present(path, max_bytes);
    if (!bytes)
        throw file_error(ENOENT, "open", path);
    return std::move(*bytes);
}

std::vector<std::string> names_in(const std::string &directory) {
    std::vector<std::string> names;
    boost::system::error_code failure;
    for (fs::directory_iterator entry(directory, failure), end; !failure && entry != end;
         entry.increment(failure))
        names.push_back(entry->path().filename().string());
    if (failure && !means_gone(failure.value()))
        throw file_error(failure.value(), "list", directory);
    std::sort(names.begin(), names.end());
    return names;
}

void write_all(int fd, std::string_view bytes, std::string_view path) {
    if (const int failure = write_to_end(fd, bytes))
        throw file_error(failure, "write", path);
}

void remove_file(const std::string &path) {
    if (::unlink(path.c_str()) != 0 && errno != ENOENT)
        throw file_error(errno, "remove", path);
}

void replace_file(const std::string &path, std::string_view bytes, Replacement how) {
    // Renaming over /dev/null or /dev/stdout, as root, would damage the machine.
    boost::system::error_code unknown;
    if (const auto status = fs::symlink_status(path, unknown);
        fs::exists(status) && !fs::is_regular_file(status))
        throw Error(
            CGP_E_INVALID,
            fmt::format("cannot replace {}: it is a link, a directory or a special file", path),
            "name a plain file");

    std::string draft;
    const Fd file = open_draft(path, how.locked, draft);
    if (!file)
        throw file_error(errno, "write", path);
    int failure = write_to_end(file.get(), bytes);
    if (failure == 0 &&
        (::fchmod(file.get(), how.mode) != 0 || (how.durable && ::fsync(file.get()) != 0) ||
         ::rename(draft.c_str(), path.c_str()) != 0))
        failure = errno;
    if (failure != 0) {
        ::unlink(draft.c_str());
        throw file_error(failure, "write", path);
    }
    if (!how.durable)
        return;
    // The new content is in place by now, so a file system that cannot do this is no failure.
    const fs::path directory = fs::path(path).parent_path() / ".";
    if (const Fd parent(::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)); parent)
        ::fsync(parent.get());
}

} // namespace cgp
