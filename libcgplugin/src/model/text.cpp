#include "model/text.hpp"

#include <cgplugin/cgplugin.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <endian.h>

namespace cgp {
namespace {

// The first blank or control character from `at` on. Keys are most of what a sample reads, so this
// takes eight bytes at a step.
size_t word_end(std::string_view text, size_t at) {
    constexpr uint64_t each_byte = 0x0101010101010101;
    for (uint64_t bytes = 0; at + sizeof bytes <= text.size(); at += sizeof bytes) {
        std::memcpy(&bytes, text.data() + at, sizeof bytes);
        bytes = le64toh(bytes);
        // Only a byte that is at most a blank borrows, and gains a top bit.
        if (const uint64_t low = (bytes - each_byte * (' ' + 1)) & ~bytes & (each_byte << 7))
            return at + std::countr_zero(low) / 8;
    }
    while (at < text.size() && static_cast<unsigned char>(text[at]) > ' ')
        ++at;
    return at;
}

} // namespace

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
    // Most lines are of no interest, and their key's first letter and length show it.
    const auto mark = [](std::string_view key) {
        return uint64_t{1} << (key.empty() ? 0 : (key.size() * 5 + key[0]) & 63);
    };
    uint64_t marks = 0;
    for (const std::string_view key : keys)
        marks |= mark(key);
    for (size_t missing = keys.size(), at = 0; missing > 0 && at < text.size(); ++at) {
        const size_t start = at;
        const size_t blank = word_end(text, start);
        for (at = blank; at < text.size() && text[at] != '\n';)
            ++at;
        const std::string_view key = text.substr(start, blank - start);
        if ((marks & mark(key)) == 0 || at == blank || text[blank] != ' ')
            continue;
        const size_t i = std::find(keys.begin(), keys.end(), key) - keys.begin();
        if (i < keys.size() && !values[i]) {
            values[i] = parse_number(text.substr(blank, at - blank));
            missing -= values[i] ? 1 : 0;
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
