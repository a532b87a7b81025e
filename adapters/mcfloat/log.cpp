#include "mcfloat/log.hpp"

#include "base/files.hpp"
#include "common/handles.hpp"
#include "common/text.hpp"

#include <fmt/format.h>

#include <fcntl.h>

#include <cstdio>
#include <ctime>

namespace mcfloat {
namespace {

std::string line_for(Level level, std::string_view message) {
    constexpr const char *names[] = {"DEBUG", "INFO", "WARNING", "ERROR"};
    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);
    tm local{};
    localtime_r(&now.tv_sec, &local);
    char stamp[32] = "";
    std::strftime(stamp, sizeof stamp, "%F %T", &local);
    return fmt::format("{},{:03} {} {}\n", stamp, now.tv_nsec / 1000000,
                       names[static_cast<size_t>(level)], cgp::printable(message, 4000));
}

} // namespace

Log::Log(Level threshold, std::string path) : threshold_(threshold), path_(std::move(path)) {
    if (path_.empty())
        return;
    file_ =
        cgp::Fd(open(path_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY, 0644));
    if (!file_)
        throw cgp::file_error(errno, "open the log file", path_);
}

void Log::write(Level level, std::string_view message) {
    if (level < threshold_)
        return;
    const std::string line = line_for(level, message);
    try {
        if (file_)
            cgp::write_all(file_.get(), line, path_);
    } catch (const cgp::Error &failure) {
        // A full log disk must not freeze the pool.
        file_ = cgp::Fd();
        std::fputs(line_for(Level::error, failure.what()).c_str(), stderr);
    }
    if (!file_ || level == Level::error)
        std::fputs(line.c_str(), stderr);
}

} // namespace mcfloat
