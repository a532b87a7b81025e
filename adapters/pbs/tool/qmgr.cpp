#include "tool/qmgr.hpp"

#include "common/files.hpp"
#include "common/handles.hpp"
#include "common/process.hpp"
#include "common/text.hpp"
#include "rules/words.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstdlib>

namespace pbs {
namespace {

constexpr size_t max_output_bytes = size_t{16} << 20U;
constexpr std::chrono::seconds timeout{300};

std::string find_qmgr() {
    const char *named = secure_getenv("PBS_CONF_FILE");
    const auto conf =
        adapter::read_file_if_present(named ? named : "/etc/pbs.conf", max_output_bytes);
    constexpr std::string_view key = "PBS_EXEC=";
    for (const std::string &line : split(conf.value_or(""), '\n'))
        if (line.starts_with(key))
            return line.substr(key.size()) + "/bin/qmgr";
    return "qmgr";
}

} // namespace

Qmgr::Qmgr(std::string program, bool dry_run)
    : program_(program.empty() ? find_qmgr() : std::move(program)), dry_run_(dry_run) {}

void Qmgr::change(const std::string &command, std::string_view input) const {
    fmt::print("qmgr -c '{}'\n", command);
    if (!dry_run_)
        run(command, input);
}

std::string Qmgr::run(const std::string &command, std::string_view input) const {
    adapter::Completion done =
        adapter::run_program({{program_, "-c", command}, timeout, max_output_bytes, input});
    if (done.start_errno != 0) {
        errno = done.start_errno;
        adapter::fail_errno("run", program_ + " (name PBS's qmgr with --qmgr)");
    }
    if (!done.status)
        throw adapter::Failure(
            CGP_E_TIMED_OUT,
            fmt::format("qmgr -c '{}' did not finish within {} s and {}: check the server", command,
                        timeout.count(), adapter::size_text(max_output_bytes)));
    if (*done.status != 0)
        throw adapter::Failure(
            CGP_E_SYSTEM,
            fmt::format("qmgr -c '{}' failed (only root on the server's host may manage hooks): {}",
                        command, join(split(done.errors, '\n'), "; ")));
    return std::move(done.output);
}

} // namespace pbs
