// Text as people save and type it.
#pragma once

#include <string>
#include <string_view>

namespace adapter {

// A file's bytes as UTF-8 with LF line ends. A byte order mark is dropped, and UTF-16 is converted
// with or without one. Other bytes are kept. NUL is an error that names `origin`.
std::string decode_text(std::string bytes, std::string_view origin);

// The same bytes, with U+FFFD for each that is not part of a valid UTF-8 sequence.
std::string valid_utf8(std::string_view bytes);

// For messages: at most `max_bytes` of the text, on one line, with control characters escaped.
std::string printable(std::string_view text, size_t max_bytes = 80);

std::string_view trim(std::string_view text);
bool equal_ignoring_case(std::string_view a, std::string_view b);

} // namespace adapter
