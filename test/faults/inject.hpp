// Makes each system call, or each allocation, of one library call fail in turn.
#pragma once

#include <cgplugin/cgplugin.h>

#include <cstdlib>
#include <functional>

namespace faults {

// With `deaths`, the caller is killed at each system call.
enum class Kind { system_calls, allocations, deaths };

struct Trial {
    std::function<void()> prepare;
    // Returns the library call's result, and may run in a child. It must not allocate by itself.
    std::function<int()> act;
    // Judges the state that the call left, and removes it.
    std::function<void(bool succeeded)> verify;
    // The kernel's BTF takes a thousand reads, so only the first few of them are failed.
    bool reads_btf = false;
};

// Ends with a run in which nothing fails.
void fail_each(Kind kind, const Trial &trial);

// Makes a call that is allowed to fail, and frees its error.
template <class Function, class... Arguments>
int attempt(Function function, Arguments... arguments) {
    cgp_error *error = nullptr;
    const int result = function(arguments..., &error);
    if ((result == CGP_OK) != (error == nullptr) || cgp_error_code(error) != result)
        std::abort();
    cgp_error_free(error);
    return result;
}

// An act. A context that opens must have exactly these controllers.
inline auto open_and_close(const cgp_context_options &settings, uint32_t controllers) {
    return [&settings, controllers] {
        cgp_context *context = nullptr;
        const int result = attempt(cgp_context_open, &settings, &context);
        if (result == CGP_OK && cgp_context_controllers(context) != controllers)
            std::abort();
        cgp_context_close(context);
        return result;
    };
}

} // namespace faults
