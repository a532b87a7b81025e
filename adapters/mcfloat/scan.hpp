// Small pieces of parsing, on views, since a scheduler's answer can be tens of megabytes.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace mcfloat {

// Removes the text up to the next separator from `rest`, and the separator, and returns that text.
inline std::string_view take_until(std::string_view &rest, char separator) {
    const size_t end = rest.find(separator);
    const std::string_view piece = rest.substr(0, end);
    rest.remove_prefix(end == std::string_view::npos ? rest.size() : end + 1);
    return piece;
}

// Digits only, and small enough that sums and products of two cannot overflow.
inline std::optional<int64_t> to_count(std::string_view text, int64_t max = INT32_MAX) {
    int64_t number = 0;
    const char *end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, number);
    if (error != std::errc() || stop != end || text.starts_with('-') || number > max)
        return std::nullopt;
    return number;
}

} // namespace mcfloat
