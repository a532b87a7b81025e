#include "model/text.hpp"

#include <cgplugin/cgplugin.h>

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
    for (size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
        const size_t end = at + key.size();
        if ((at == 0 || text[at - 1] == '\n') && end < text.size() && text[end] == ' ')
            return parse_number(text.substr(end, text.find('\n', end) - end));
    }
    return std::nullopt;
}

std::optional<std::string_view> assignment(std::string_view line, std::string_view key) {
    for (const auto word : split(line))
        if (word.size() > key.size() && word.starts_with(key) && word[key.size()] == '=')
            return word.substr(key.size() + 1);
    return std::nullopt;
}

} // namespace cgp
