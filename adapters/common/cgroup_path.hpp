// Paths of cgroups, as /proc/PID/cgroup shows them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace adapter {

// The part of `path` below `ancestor`, without a leading slash; "" for the ancestor itself.
std::optional<std::string> path_below(std::string_view ancestor, std::string_view path);
std::string parent_path(const std::string &path);
std::string child_path(const std::string &parent, const std::string &name);

} // namespace adapter
