// The cgroup that the caller itself is in.
#pragma once

#include <string>

namespace cgp {

// The scope that an automatic root makes for the caller.
std::string own_scope_name();
// Whether an orphan may stay there for a moment without harm. Where the caller is alone, that
// cgroup may be removed as it ends, or become its next root.
bool may_leave_process();

} // namespace cgp
