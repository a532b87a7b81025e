// Lists of node names in the form td[070-085,090],rack[1-2]n[1-4].example.org
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mcfloat {

constexpr size_t max_nodes = 200000;

// Throws std::invalid_argument with advice.
std::vector<std::string> expand_ranges(std::string_view text);

// The reverse, for one command-line argument. Repeated names appear once.
std::string compress_ranges(const std::vector<std::string> &names);

// True if no command could take the name for an option, a separator or a keyword's end.
bool is_plain_name(std::string_view name);

} // namespace mcfloat
