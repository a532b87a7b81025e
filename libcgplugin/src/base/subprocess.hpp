// Runs another program: no shell, a deadline, and a bound on its output.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cgp {

struct Invocation {
    std::vector<std::string> words; // a first one without a slash is looked up in PATH
    std::chrono::milliseconds timeout{};
    size_t max_output = 0;
    std::string_view input;
    std::optional<std::vector<std::string>> environment; // default: the caller's
    bool merge_errors = false;                           // standard error goes to `output` too
};

struct Completion {
    int start_errno = 0; // why it could not be executed
    bool ended = false;  // else it was killed, with what it had started, for its time or its output
    // From waitpid. Nothing unless it has ended within its bounds, nor if the caller ignores
    // SIGCHLD.
    std::optional<int> status;
    std::string output; // longer than `max_output` if that was the reason
    std::string errors; // the first few kilobytes at least
};

Completion run_program(Invocation invocation);

} // namespace cgp
