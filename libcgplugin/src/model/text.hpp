// Small readers of the text that the kernel and people write.
#pragma once

#include <cstdint>
#include <optional>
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
// The text after "KEY=" among the words of a line.
std::optional<std::string_view> assignment(std::string_view line, std::string_view key);

constexpr uint64_t minus(uint64_t a, uint64_t b) {
    return a > b ? a - b : 0;
}

} // namespace cgp
