#include "base/text.hpp"

#include "base/error.hpp"

#include <fmt/format.h>
#include <rapidjson/encodings.h>
#include <rapidjson/memorystream.h>

#include <algorithm>
#include <charconv>

namespace cgp {
namespace {

// In bytes, if the UTF-8 text starts with a character that a terminal or a browser would obey.
size_t size_of_control(std::string_view text) {
    const auto within = [text](std::string_view first, std::string_view last) {
        return text.substr(0, first.size()) >= first && text.substr(0, last.size()) <= last;
    };
    if (static_cast<uint8_t>(text.front()) < 0x20 || text.front() == 0x7f)
        return 1;
    if (within("\xc2\x80", "\xc2\x9f"))
        return 2;
    // Line separators and overrides of the text's direction; isolates.
    // NOLINTNEXTLINE(misc-misleading-bidirectional)
    return within("\xe2\x80\xa8", "\xe2\x80\xae") || within("\xe2\x81\xa6", "\xe2\x81\xa9") ? 3 : 0;
}

} // namespace

std::string plain_text(std::string bytes, std::string_view origin) {
    if (bytes.find('\0') != std::string::npos)
        throw Error(CGP_E_INVALID,
                    fmt::format("{} holds NUL bytes, so it is not UTF-8 text", origin),
                    "save it as UTF-8, and check that it is the file you meant");
    if (bytes.starts_with("\xef\xbb\xbf"))
        bytes.erase(0, 3);
    size_t kept = 0;
    for (size_t i = 0; i < bytes.size(); ++i)
        if (bytes[i] != '\r' || bytes[i + 1] != '\n')
            bytes[kept++] = bytes[i] == '\r' ? '\n' : bytes[i];
    bytes.resize(kept);
    return bytes;
}

std::string valid_utf8(std::string_view bytes) {
    if (std::all_of(bytes.begin(), bytes.end(), [](unsigned char byte) { return byte < 0x80; }))
        return std::string(bytes);
    std::string result;
    while (!bytes.empty()) {
        cgp_rapidjson::MemoryStream in(bytes.data(), bytes.size());
        unsigned code_point = 0;
        const bool valid = cgp_rapidjson::UTF8<>::Decode(in, &code_point);
        result += valid ? bytes.substr(0, in.Tell()) : "\xef\xbf\xbd";
        bytes.remove_prefix(valid ? in.Tell() : 1);
    }
    return result;
}

std::string printable(std::string_view text, size_t max_bytes) {
    const auto is_plain = [](unsigned char byte) { return byte >= ' ' && byte <= '~'; };
    if (text.size() <= max_bytes && std::all_of(text.begin(), text.end(), is_plain))
        return std::string(text);
    const std::string valid = valid_utf8(text.substr(0, max_bytes));
    std::string result;
    for (std::string_view rest = valid; !rest.empty();) {
        const size_t size = size_of_control(rest);
        for (const char byte : rest.substr(0, size))
            result +=
                byte == '\n' ? "\\n" : fmt::format("\\x{:02x}", static_cast<uint8_t>(byte) + 0U);
        if (size == 0)
            result += rest.front();
        rest.remove_prefix(std::max<size_t>(size, 1));
    }
    return text.size() > max_bytes ? result + "..." : result;
}

std::string lowercase(std::string_view text) {
    std::string result(text);
    // Not tolower: the host's locale must not matter.
    for (char &c : result)
        if (c >= 'A' && c <= 'Z')
            c = static_cast<char>(c - 'A' + 'a');
    return result;
}

bool equal_ignoring_case(std::string_view a, std::string_view b) {
    return a.size() == b.size() && lowercase(a) == lowercase(b);
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
    std::vector<std::string_view> pieces;
    size_t start = text.find_first_not_of(separators);
    while (start != std::string_view::npos) {
        // find_first_of makes a call for each byte.
        const size_t end = separators.size() == 1 ? text.find(separators.front(), start)
                                                  : text.find_first_of(separators, start);
        pieces.push_back(text.substr(start, end - start));
        start = text.find_first_not_of(separators, end);
    }
    return pieces;
}

std::optional<uint64_t> parse_number(std::string_view text) {
    return whole_number(trim(text));
}

std::optional<uint64_t> whole_number(std::string_view text) {
    uint64_t value = 0;
    const char *last = text.data() + text.size();
    const auto [end, error] = std::from_chars(text.data(), last, value);
    if (error != std::errc() || end != last)
        return std::nullopt;
    return value;
}

std::optional<uint64_t> field(std::string_view text, std::string_view key) {
    return fields<1>(text, {key})[0];
}

void read_fields(std::string_view text, std::span<const std::string_view> keys,
                 std::span<std::optional<uint64_t>> values) {
    for (size_t missing = keys.size(); missing > 0 && !text.empty();) {
        std::string_view line = take_until(text, '\n');
        const std::string_view key = take_until(line, ' ');
        const size_t i = std::find(keys.begin(), keys.end(), key) - keys.begin();
        if (i < keys.size() && !values[i]) {
            values[i] = parse_number(line);
            missing -= values[i] ? 1 : 0;
        }
    }
}

std::optional<std::string_view> assignment(std::string_view line, std::string_view key) {
    constexpr std::string_view blanks = " \t\r\n";
    for (size_t at = line.find(key); at != std::string_view::npos; at = line.find(key, at + 1)) {
        const std::string_view rest = line.substr(at + key.size());
        if (rest.starts_with('=') &&
            (at == 0 || blanks.find(line[at - 1]) != std::string_view::npos))
            return rest.substr(0, rest.find_first_of(blanks)).substr(1);
    }
    return std::nullopt;
}

} // namespace cgp
