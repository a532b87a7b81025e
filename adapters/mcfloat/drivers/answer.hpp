// A command's output, line by line, with errors that name the command and the line.
#pragma once

#include "mcfloat/drivers/driver.hpp"

namespace mcfloat {

class Answer {
public:
    // Runs the command. Output that does not end with a newline was cut short.
    Answer(const Runner &run, Command command);
    Answer(const Answer &) = delete;
    Answer &operator=(const Answer &) = delete;

    bool next();
    std::string_view line() const { return line_; }

    int64_t count(std::string_view digits, std::string_view what) const;
    [[noreturn]] void unreadable(std::string_view why) const;
    [[noreturn]] void cut_short(std::string_view why) const;

private:
    Command command_;
    std::string text_;
    std::string_view rest_, line_;
    size_t number_ = 0;
};

} // namespace mcfloat
