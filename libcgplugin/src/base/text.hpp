// Small readers of the text that the kernel and people write.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cgp {

// A text file's bytes with LF line ends and without a byte order mark. NUL is an error that names
// `origin`.
std::string plain_text(std::string bytes, std::string_view origin);
// The same bytes, with U+FFFD for each that is not part of a valid UTF-8 sequence.
std::string valid_utf8(std::string_view bytes);
// For messages: at most `max_bytes` of the text, on one line, with control characters escaped.
std::string printable(std::string_view text, size_t max_bytes = 80);

constexpr std::string_view trim(std::string_view text) {
    const auto blank = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
    while (!text.empty() && blank(text.front()))
        text.remove_prefix(1);
    while (!text.empty() && blank(text.back()))
        text.remove_suffix(1);
    return text;
}
std::string lowercase(std::string_view text);
bool equal_ignoring_case(std::string_view a, std::string_view b);
// Removes the text up to the next separator from `rest`, and the separator, and returns that text.
constexpr std::string_view take_until(std::string_view &rest, char separator) {
    const size_t end = rest.find(separator);
    const std::string_view piece = rest.substr(0, end);
    rest.remove_prefix(end == std::string_view::npos ? rest.size() : end + 1);
    return piece;
}
// The non-empty pieces between any of the separators.
std::vector<std::string_view> split(std::string_view text, std::string_view separators = " \t\r\n");
// Decimal digits and nothing else.
std::optional<uint64_t> whole_number(std::string_view text);
// The same, with blanks around them.
std::optional<uint64_t> parse_number(std::string_view text);
// The number on the line "KEY NUMBER". Only a whole key matches.
std::optional<uint64_t> field(std::string_view text, std::string_view key);
// The same for several keys, in one pass.
void read_fields(std::string_view text, std::span<const std::string_view> keys,
                 std::span<std::optional<uint64_t>> values);
template <size_t Count>
auto fields(std::string_view text, const std::array<std::string_view, Count> &keys) {
    std::array<std::optional<uint64_t>, Count> values;
    read_fields(text, keys, values);
    return values;
}
// The text after "KEY=" among the words of a line.
std::optional<std::string_view> assignment(std::string_view line, std::string_view key);

constexpr uint64_t minus(uint64_t a, uint64_t b) {
    return a > b ? a - b : 0;
}

} // namespace cgp
