// Text as people save and type it.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace adapter {

// A file's bytes as UTF-8 with LF line ends. A byte order mark is dropped, and UTF-16 is converted
// with or without one. Other bytes are kept. NUL is an error that names `origin`.
std::string decode_text(std::string bytes, std::string_view origin);

// The same bytes, with U+FFFD for each that is not part of a valid UTF-8 sequence.
std::string valid_utf8(std::string_view bytes);

// For messages: at most `max_bytes` of the text, on one line, with control characters escaped.
std::string printable(std::string_view text, size_t max_bytes = 80);

std::string_view trim(std::string_view text);
std::string lower_case(std::string text);
bool equal_ignoring_case(std::string_view a, std::string_view b);
std::string join(const std::vector<std::string> &pieces, std::string_view separator);

// Removes the text up to the next separator from `rest`, and the separator, and returns that text.
inline std::string_view take_until(std::string_view &rest, char separator) {
    const size_t end = rest.find(separator);
    const std::string_view piece = rest.substr(0, end);
    rest.remove_prefix(end == std::string_view::npos ? rest.size() : end + 1);
    return piece;
}

// Decimal digits and nothing else.
inline std::optional<uint64_t> whole_number(std::string_view text) {
    uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size())
        return std::nullopt;
    return value;
}

} // namespace adapter
