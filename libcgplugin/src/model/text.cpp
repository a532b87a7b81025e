#include "model/text.hpp"

#include <cgplugin/cgplugin.h>

#include <algorithm>
#include <charconv>

namespace cgp {

std::string_view trim(std::string_view text) {
    const auto blank = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
    while (!text.empty() && blank(text.front()))
        text.remove_prefix(1);
    while (!text.empty() && blank(text.back()))
        text.remove_suffix(1);
    return text;
}

std::string lowercase(std::string_view text) {
    std::string result(text);
    // Not tolower: the host's locale must not matter.
    for (char &c : result)
        if (c >= 'A' && c <= 'Z')
            c = static_cast<char>(c - 'A' + 'a');
    return result;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
    std::vector<std::string_view> pieces;
    size_t start = text.find_first_not_of(separators);
    while (start != std::string_view::npos) {
        const size_t end = text.find_first_of(separators, start);
        pieces.push_back(text.substr(start, end - start));
        start = text.find_first_not_of(separators, end);
    }
    return pieces;
}

std::optional<uint64_t> parse_number(std::string_view text) {
    text = trim(text);
    uint64_t value = 0;
    const char *last = text.data() + text.size();
    const auto [end, error] = std::from_chars(text.data(), last, value);
    if (error != std::errc() || end != last)
        return std::nullopt;
    return value;
}

std::optional<uint64_t> parse_kernel_limit(std::string_view text) {
    text = trim(text);
    if (text == "max" || text == "-1")
        return CGP_UNLIMITED;
    const auto value = parse_number(text);
    return value && *value >= uint64_t{1} << 62 ? CGP_UNLIMITED : value;
}

std::optional<uint64_t> field(std::string_view text, std::string_view key) {
    return fields<1>(text, {key})[0];
}

void read_fields(std::string_view text, std::span<const std::string_view> keys,
                 std::span<std::optional<uint64_t>> values) {
    // Most lines are of no interest, and their first letter shows it.
    const auto letter = [](std::string_view word) {
        return uint64_t{1} << (word.empty() ? 0 : word[0] & 63);
    };
    uint64_t letters = 0;
    for (const std::string_view key : keys)
        letters |= letter(key);
    for (size_t missing = keys.size(); missing > 0 && !text.empty();) {
        const std::string_view line = text.substr(0, text.find('\n'));
        text.remove_prefix(std::min(line.size() + 1, text.size()));
        for (size_t i = 0; (letters & letter(line)) != 0 && i < keys.size(); ++i) {
            const size_t size = keys[i].size();
            if (line.size() > size && line[size] == ' ' && !values[i] &&
                line.starts_with(keys[i])) {
                values[i] = parse_number(line.substr(size));
                missing -= values[i] ? 1 : 0;
                break;
            }
        }
    }
}

std::optional<std::string_view> assignment(std::string_view line, std::string_view key) {
    for (const auto word : split(line))
        if (word.size() > key.size() && word.starts_with(key) && word[key.size()] == '=')
            return word.substr(key.size() + 1);
    return std::nullopt;
}

} // namespace cgp
