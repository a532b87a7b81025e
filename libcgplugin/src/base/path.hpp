// Paths as plain text, such as a cgroup's in /proc/PID/cgroup. Nothing here touches a file.
#pragma once

#include <string>
#include <string_view>

namespace cgp {

std::string join(std::string_view parent, std::string_view child);
// "a" for "a/b", "" for "a", and "/" for "/a".
std::string_view parent_of(std::string_view path);
std::string_view last_of(std::string_view path);
// Whether `path` is `top` or lies below it.
bool within(std::string_view path, std::string_view top);
// What remains of such a path, without a leading slash.
std::string_view below(std::string_view path, std::string_view top);

} // namespace cgp
