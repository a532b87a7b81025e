#include "node/accelerators/tool.hpp"

#include "base/error.hpp"
#include "base/subprocess.hpp"
#include "model/size.hpp"

#include <sys/wait.h>

namespace cgp {

ToolResult run_tool(const std::vector<std::string> &command, const Deadline &deadline) {
    constexpr size_t longest_output = 16 * MiB;
    Completion done = run_program({.words = command,
                                   .timeout = std::chrono::milliseconds(deadline.remaining_ms()),
                                   .max_output = longest_output,
                                   .merge_errors = true});
    if (done.start_errno != 0)
        throw Error(CGP_E_EXEC, "cannot run a tool",
                    {.advice = "check that it is an executable program",
                     .path = command[0],
                     .number = done.start_errno});
    if (done.output.size() > longest_output)
        throw Error(CGP_E_SYSTEM, "a tool printed more than 16 MiB",
                    {.advice = "check that it is the right program", .path = command[0]});
    if (!done.ended)
        throw Error(CGP_E_TIMED_OUT, "a tool did not finish in time, and was killed",
                    {.advice = "run it by hand, and look for its driver in the kernel's log",
                     .path = command[0]});
    ToolResult result{.output = std::move(done.output)};
    if (const auto status = done.status)
        result.status = WIFEXITED(*status) ? WEXITSTATUS(*status) : 128 + WTERMSIG(*status);
    return result;
}

} // namespace cgp
