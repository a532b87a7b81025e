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

std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);
// The non-empty pieces between any of the separators.
std::vector<std::string_view> split(std::string_view text, std::string_view separators = " \t\r\n");
// Decimal digits and nothing else, blanks around them aside.
std::optional<uint64_t> parse_number(std::string_view text);
// A limit as the kernel prints it: "max", -1 and v1's page-rounded maximum are CGP_UNLIMITED.
std::optional<uint64_t> parse_kernel_limit(std::string_view text);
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
