// Lines of the form "2014-05-12 10:20:01,123 INFO message". Sites' own checks read them by field.
#pragma once

#include "base/fd.hpp"

#include <cstdint>

namespace mcfloat {

enum class Level : uint8_t { debug, info, warning, error };

class Log {
public:
    // An empty path means standard error. With a file, errors go to both, so that cron mails them.
    Log(Level threshold, std::string path);

    void debug(std::string_view message) { write(Level::debug, message); }
    void info(std::string_view message) { write(Level::info, message); }
    void warning(std::string_view message) { write(Level::warning, message); }
    void error(std::string_view message) { write(Level::error, message); }

private:
    void write(Level level, std::string_view message);

    Level threshold_;
    std::string path_;
    cgp::Fd file_;
};

} // namespace mcfloat
