// Stands between some code and the kernel, to count its system calls or to make one fail.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string_view>

namespace rig {

struct SystemCall {
    int number;
    std::array<uint64_t, 6> arguments;

    // What a write() or pwrite() is about to write; empty for other calls.
    std::string_view written() const;
};

// Runs `action` in a thread of its own. `decide` sees each of its system calls but those for
// memory, futexes and signal masks, and returns an errno to fail it with, or 0 to let it happen.
// A child that `action` starts must end within it. An exception is passed on.
void intercept(const std::function<void()> &action,
               const std::function<int(const SystemCall &)> &decide);

// How often `action` makes that system call, or any.
int count_calls(const std::function<void()> &action, int number = -1);

} // namespace rig
