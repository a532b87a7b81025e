#include "common/text.hpp"

#include "common/handles.hpp"

#include <fmt/core.h>
#include <rapidjson/encodedstream.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/stringbuffer.h>

#include <algorithm>

namespace adapter {
namespace {

namespace rj = cgp_rapidjson;

template <class Encoding>
std::string from_utf16(std::string_view bytes, std::string_view origin) {
    rj::MemoryStream raw(bytes.data(), bytes.size());
    rj::EncodedInputStream<Encoding, rj::MemoryStream> in(raw);
    rj::StringBuffer out;
    bool valid = bytes.size() % 2 == 0;
    while (valid && in.Peek() != 0)
        valid = rj::Transcoder<Encoding, rj::UTF8<>>::Transcode(in, out);
    // The stream reads one unit ahead, so a NUL in the text leaves bytes over.
    if (!valid || raw.Tell() != bytes.size())
        throw Failure(CGP_E_INVALID,
                      fmt::format("{} is neither UTF-8 nor UTF-16 text; save it as UTF-8", origin));
    return {out.GetString(), out.GetSize()};
}

char lower(char c) {
    return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

} // namespace

std::string decode_text(std::string bytes, std::string_view origin) {
    const bool two = bytes.size() >= 2;
    if (bytes.starts_with("\xff\xfe") || (two && bytes[0] != 0 && bytes[1] == 0))
        bytes = from_utf16<rj::UTF16LE<char16_t>>(bytes, origin);
    else if (bytes.starts_with("\xfe\xff") || (two && bytes[0] == 0 && bytes[1] != 0))
        bytes = from_utf16<rj::UTF16BE<char16_t>>(bytes, origin);
    if (bytes.starts_with("\xef\xbb\xbf"))
        bytes.erase(0, 3);
    if (bytes.find('\0') != std::string::npos)
        throw Failure(CGP_E_INVALID,
                      fmt::format("{} holds NUL bytes, so it is not text; check that it is the "
                                  "file you meant, and not compressed",
                                  origin));

    size_t kept = 0;
    for (size_t i = 0; i < bytes.size(); ++i)
        if (bytes[i] != '\r')
            bytes[kept++] = bytes[i];
        else if (bytes[i + 1] != '\n')
            bytes[kept++] = '\n';
    bytes.resize(kept);
    return bytes;
}

std::string valid_utf8(std::string_view bytes) {
    std::string result;
    result.reserve(bytes.size());
    while (!bytes.empty()) {
        rj::MemoryStream in(bytes.data(), bytes.size());
        unsigned code_point = 0;
        const bool valid = rj::UTF8<>::Decode(in, &code_point);
        result += valid ? bytes.substr(0, in.Tell()) : "\xef\xbf\xbd";
        bytes.remove_prefix(valid ? in.Tell() : 1);
    }
    return result;
}

std::string printable(std::string_view text, size_t max_bytes) {
    std::string result;
    for (const char c : valid_utf8(text.substr(0, max_bytes)))
        if (static_cast<unsigned char>(c) < 0x20 || c == 0x7f)
            result += c == '\n' ? "\\n" : fmt::format("\\x{:02x}", static_cast<int>(c));
        else
            result += c;
    return text.size() > max_bytes ? result + "..." : result;
}

std::string_view trim(std::string_view text) {
    const auto blank = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
    while (!text.empty() && blank(text.front()))
        text.remove_prefix(1);
    while (!text.empty() && blank(text.back()))
        text.remove_suffix(1);
    return text;
}

std::string lower_case(std::string text) {
    std::transform(text.begin(), text.end(), text.begin(), lower);
    return text;
}

std::string join(const std::vector<std::string> &pieces, std::string_view separator) {
    std::string text;
    for (size_t index = 0; index < pieces.size(); ++index)
        text.append(index == 0 ? "" : separator).append(pieces[index]);
    return text;
}

bool equal_ignoring_case(std::string_view a, std::string_view b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                      [](char x, char y) { return lower(x) == lower(y); });
}

} // namespace adapter
