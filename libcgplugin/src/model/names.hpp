// Which names a group may have.
#pragma once

#include "base/path.hpp"

namespace cgp {

// The child that holds the processes of a v2 group with children.
inline constexpr const char *process_leaf = "_procs";

// For a group that we make.
void check_group_name(std::string_view name);
// For one component that anybody may have made: it only has to stay where it is.
void check_component(std::string_view what, std::string_view name);
// "a//b/" as "a/b"; refuses components that would leave the starting point.
std::string clean_path(std::string_view path);

} // namespace cgp
