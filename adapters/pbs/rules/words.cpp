#include "rules/words.hpp"

#include "common/handles.hpp"

#include <fmt/format.h>

namespace pbs {

std::vector<std::string> split(std::string_view text, char separator) {
    std::vector<std::string> parts;
    while (!text.empty())
        if (const auto part = cgp::trim(cgp::take_until(text, separator)); !part.empty())
            parts.emplace_back(part);
    return parts;
}

std::optional<uint64_t> number_after(std::string_view text, std::string_view key) {
    const auto words = cgp::split(text);
    for (size_t i = 1; i < words.size(); ++i)
        if (words[i - 1] == key)
            return cgp::whole_number(words[i]);
    return std::nullopt;
}

uint64_t parse_size(std::string_view text) {
    constexpr uint64_t word_bytes = 8;
    std::string size(cgp::trim(text));
    const bool words = size.ends_with('w') || size.ends_with('W');
    if (words)
        size.back() = 'b';
    uint64_t bytes = 0;
    adapter::call(cgp_size_parse, size.c_str(), &bytes);
    if (size.find('\0') != std::string::npos || (words && bytes > INT64_MAX / word_bytes))
        throw cgp::Error(CGP_E_INVALID,
                         fmt::format("\"{}\" is not a size below 8 EiB", cgp::printable(text)));
    return words ? bytes * word_bytes : bytes;
}

std::string unit_name(std::string_view prefix) {
    std::string name;
    for (const char c : prefix) {
        const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
                           (c >= '0' && c <= '9') || c == '_' || (c == '.' && !name.empty());
        if (plain)
            name += c;
        else if (c == '/')
            name += '-';
        else
            name += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    }
    return name + ".service";
}

} // namespace pbs
