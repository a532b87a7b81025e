// Removing cgroups. The kernel refuses one that has a process or a child.
#pragma once

#include "hierarchy/dir.hpp"

namespace cgp {

// False if it is busy. One that is gone already counts as removed.
bool remove_cgroup(const Dir &base, const std::string &relative);
// Those that are busy stay, and so do their ancestors.
void remove_descendants(const Dir &top);

} // namespace cgp
