// The small pieces of text that PBS and its configuration are made of.
#pragma once

#include "common/text.hpp"

namespace pbs {

using adapter::join;

// The parts, trimmed, without the empty ones.
std::vector<std::string> split(std::string_view text, char separator);

// The whole number that follows the word `key`, as in "Node 0 Shmem: 12 kB".
std::optional<uint64_t> number_after(std::string_view text, std::string_view key);

// The library's sizes, and PBS's units of 8-byte words ("4mw"). Throws cgp::Error.
uint64_t parse_size(std::string_view text);

// A host's name without its domain.
inline std::string_view short_name(std::string_view host) {
    return host.substr(0, host.find('.'));
}

// PREFIX.service, with the prefix escaped as systemd-escape does it.
std::string unit_name(std::string_view prefix);

} // namespace pbs
