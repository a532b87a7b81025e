#include "report_file.hpp"

#include "base/error.hpp"
#include "base/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace cli {
namespace {

// Our own streams are written where they stand, and never truncated.
int stream_named(const std::string &path) {
    if (path == "-" || path == "/dev/stdout")
        return STDOUT_FILENO;
    return path == "/dev/stderr" ? STDERR_FILENO : -1;
}

} // namespace

void discard_report(const std::string &path) {
    struct stat status {};
    if (stream_named(path) < 0 && stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
        truncate(path.c_str(), 0) != 0 && errno != ENOENT)
        throw cgp::file_error(errno, "write the report to", path);
}

ReportFile::ReportFile(std::string path) : path_(std::move(path)) {
    if (path_.empty())
        return;
    const int stream = stream_named(path_);
    // Signals are held by now, so the open must not wait for a pipe's reader.
    constexpr int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    file_ =
        cgp::Fd(stream >= 0 ? fcntl(stream, F_DUPFD_CLOEXEC, 0) : open(path_.c_str(), flags, 0666));
    if (!file_ || (stream < 0 && fcntl(file_.get(), F_SETFL, 0) != 0))
        throw cgp::file_error(errno, "write the report to", path_);
}

void ReportFile::write(std::string_view text) const {
    if (!file_)
        return;
    // Another run may have written a longer report there meanwhile. A pipe gives EINVAL.
    if (stream_named(path_) < 0 && ftruncate(file_.get(), 0) != 0 && errno != EINVAL)
        throw cgp::file_error(errno, "write the report to", path_);
    cgp::write_all(file_.get(), text, path_);
}

} // namespace cli
