// Names of groups and control files, and the paths made of them.
#pragma once

#include <string>
#include <string_view>

namespace cgp {

// The child that holds the processes of a v2 group with children.
inline constexpr const char *process_leaf = "_procs";

// For a group that we make.
void check_group_name(std::string_view name);
// For one component that anybody may have made: it only has to stay where it is.
void check_component(std::string_view what, std::string_view name);
// "a//b/" as "a/b"; refuses components that would leave the starting point.
std::string clean_path(std::string_view path);

std::string join(std::string_view parent, std::string_view child);
// "a" for "a/b", "" for "a", and "/" for "/a".
std::string_view parent_of(std::string_view path);
std::string_view last_of(std::string_view path);
// Whether `path` is `top` or lies below it.
bool within(std::string_view path, std::string_view top);
// What remains of such a path, without a leading slash.
std::string_view below(std::string_view path, std::string_view top);

} // namespace cgp
