// Makes each system call, or each allocation, of one library call fail in turn.
#pragma once

#include <functional>

namespace faults {

enum class Kind { system_calls, allocations };

struct Trial {
    std::function<void()> prepare;
    // Returns the library call's result, and may run in a child. It must not allocate by itself.
    std::function<int()> act;
    // Judges the state that the call left, and removes it.
    std::function<void(bool succeeded)> verify;
};

// Ends with a run in which nothing fails.
void fail_each(Kind kind, const Trial &trial);

} // namespace faults
