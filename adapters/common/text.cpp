#include "common/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstring>

namespace adapter {

std::string join(const std::vector<std::string> &pieces, std::string_view separator) {
    return fmt::format("{}", fmt::join(pieces, separator));
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
    const std::vector<std::string_view> pieces = cgp::split(text, separators);
    return {pieces.begin(), pieces.end()};
}

bool comes_before(const std::string &one, const std::string &other) {
    return strverscmp(one.c_str(), other.c_str()) < 0;
}

} // namespace adapter
