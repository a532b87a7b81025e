#include "mcfloat/drivers/answer.hpp"

#include "common/text.hpp"
#include "mcfloat/scan.hpp"

#include <fmt/format.h>

#include <stdexcept>

namespace mcfloat {

Answer::Answer(const Runner &run, Command command)
    : command_(std::move(command)), text_(run(command_)), rest_(text_) {
    if (!text_.empty() && !text_.ends_with('\n'))
        cut_short("its last line does not end");
}

bool Answer::next() {
    if (rest_.empty())
        return false;
    line_ = take_until(rest_, '\n');
    ++number_;
    return true;
}

int64_t Answer::count(std::string_view digits, std::string_view what) const {
    if (const auto number = to_count(digits))
        return *number;
    unreadable(fmt::format("{} is not a count", what));
}

void Answer::unreadable(std::string_view why) const {
    throw std::runtime_error(fmt::format("the answer of {} is unreadable at line {}, '{}': {}",
                                         describe(command_), number_, cgp::printable(line_), why));
}

void Answer::cut_short(std::string_view why) const {
    throw std::runtime_error(
        fmt::format("the answer of {} is cut short: {}", describe(command_), why));
}

} // namespace mcfloat
