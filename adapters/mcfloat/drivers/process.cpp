#include "mcfloat/drivers/process.hpp"

#include "base/subprocess.hpp"
#include "common/text.hpp"

#include <fmt/format.h>

#include <sys/wait.h>
#include <unistd.h>

#include <stdexcept>
#include <system_error>

namespace mcfloat {
namespace {

constexpr size_t max_answer = size_t{200} << 20U;
constexpr size_t max_complaint = 1000;

// Without the variables by which an administrator's shell filters or reshapes the answers.
std::vector<std::string> environment() {
    std::vector<std::string> kept{"LC_ALL=C"};
    for (char **entry = environ; *entry; ++entry) {
        const std::string_view text = *entry;
        if (!text.starts_with("SQUEUE_") && !text.starts_with("SCONTROL_") &&
            !text.starts_with("SLURM_CLUSTERS=") && !text.starts_with("LC_ALL="))
            kept.emplace_back(text);
    }
    return kept;
}

} // namespace

std::string describe(const Command &command) {
    return "`" + cgp::printable(adapter::join(command, " "), 300) + "`";
}

std::string run_command(const Command &command, const std::string &directory,
                        std::chrono::seconds timeout) {
    const auto failure = [&](const std::string &what) {
        return std::runtime_error(describe(command) + " " + what);
    };
    Command located = command;
    if (!directory.empty())
        located[0] = directory + "/" + command[0];
    auto [start_errno, ended, status, answer, complaint] =
        cgp::run_program({located, timeout, max_answer, "", environment()});
    if (start_errno != 0)
        throw failure(fmt::format("could not be started from {}: {}; check command_directory",
                                  directory.empty() ? "PATH" : directory,
                                  std::generic_category().message(start_errno)));
    if (answer.size() > max_answer)
        throw failure(
            fmt::format("answered with more than the limit of {} MiB", max_answer >> 20U));
    if (!status)
        throw failure(fmt::format("did not answer within {} s; check the scheduler, or raise "
                                  "command_timeout_seconds",
                                  timeout.count()));
    if (WIFSIGNALED(*status))
        throw failure(fmt::format("was killed by signal {}", WTERMSIG(*status)));
    if (WEXITSTATUS(*status) != 0) {
        const std::string &said = complaint.empty() ? answer : complaint;
        throw failure(fmt::format("failed with status {}: {}", WEXITSTATUS(*status),
                                  cgp::printable(cgp::trim(said), max_complaint)));
    }
    return std::move(answer);
}

} // namespace mcfloat
