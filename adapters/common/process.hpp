// Runs another program: no shell, a deadline, and a bound on its output.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace adapter {

struct Invocation {
    std::vector<std::string> words; // a first one without a slash is looked up in PATH
    std::chrono::seconds timeout{};
    size_t max_output = 0;
    std::string_view input;
    std::optional<std::vector<std::string>> environment; // default: the caller's
};

struct Completion {
    int start_errno = 0;       // why it could not be executed
    std::optional<int> status; // from waitpid; nothing if it was given up on, and killed
    std::string output;        // longer than `max_output` if that was the reason
    std::string errors;        // the first few kilobytes at least
};

Completion run_program(Invocation invocation);

} // namespace adapter
