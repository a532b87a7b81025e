// What must outlive a handle is kept in extended attributes of the cgroup, and so ends with it.
// The format is in doc/architecture.md.
#pragma once

#include "sys/dir.hpp"

namespace cgp {

// Nothing if there is none, or if it has a version that this release does not know.
std::optional<std::string> read_note(const Dir &dir, std::string_view name);
// 0 or an errno. Before Linux 5.7 only root can write one.
int write_note(const Dir &dir, std::string_view name, std::string_view text);

// A note of numbers, padded with zeros to `count`.
std::vector<uint64_t> read_numbers_note(const Dir &dir, std::string_view name, size_t count = 0);
int write_numbers_note(const Dir &dir, std::string_view name, const std::vector<uint64_t> &numbers);

} // namespace cgp
