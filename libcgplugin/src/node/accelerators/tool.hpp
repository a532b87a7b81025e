// Runs a vendor's tool from within somebody else's daemon.
#pragma once

#include "base/deadline.hpp"

#include <optional>
#include <string>
#include <vector>

namespace cgp {

struct ToolResult {
    // As a shell gives it. Nothing if the host reaped the child first, or ignores SIGCHLD.
    std::optional<int> status;
    std::string output; // standard output and error
};

// At the deadline, or past 16 MiB of output, it kills the tool and
// what that has started, and throws.
ToolResult run_tool(const std::vector<std::string> &command, const Deadline &deadline);

} // namespace cgp
