#include "tool/qmgr.hpp"

#include "base/files.hpp"
#include "base/subprocess.hpp"
#include "common/handles.hpp"
#include "common/text.hpp"
#include "rules/words.hpp"

#include <fmt/format.h>

#include <cstdlib>

namespace pbs {
namespace {

constexpr size_t max_output_bytes = size_t{256} << 20U;
constexpr std::chrono::seconds timeout{300};

std::string find_qmgr() {
    const char *named = secure_getenv("PBS_CONF_FILE");
    const auto conf = cgp::read_input_if_present(named ? named : "/etc/pbs.conf", max_output_bytes);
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

Qmgr::Objects Qmgr::list(const std::string &what, std::string_view heading) const {
    std::string listing;
    try {
        listing = ask("list " + what);
    } catch (const cgp::Error &failure) {
        if (std::string_view(failure.what()).find("no node list") == std::string_view::npos)
            throw;
    }
    Objects objects;
    Attributes *attributes = nullptr;
    std::string *value = nullptr;
    for (std::string_view rest = listing; !rest.empty();) {
        const std::string_view line = cgp::take_until(rest, '\n');
        const size_t equals = line.find(" = ");
        if (line.starts_with(heading)) {
            attributes = &objects[std::string(cgp::trim(line.substr(heading.size())))];
            value = nullptr;
        } else if (attributes && line.starts_with(' ') && equals != std::string_view::npos) {
            value = &(*attributes)[std::string(cgp::trim(line.substr(0, equals)))];
            *value = line.substr(equals + 3);
        } else if (value && line.starts_with('\t')) { // qmgr breaks long values at commas
            *value += line.substr(1);
        }
    }
    return objects;
}

std::string Qmgr::run_beside(const std::string &name, const std::string &argument) const {
    const std::string program = program_.substr(0, program_.rfind('/') + 1) + name;
    cgp::Completion done = cgp::run_program({{program, argument}, timeout, max_output_bytes});
    if (done.start_errno != 0 || done.status != 0)
        throw cgp::Error(CGP_E_SYSTEM, fmt::format("{} {} failed: {}", program, argument,
                                                   join(split(done.errors, '\n'), "; ")));
    return std::move(done.output);
}

std::string Qmgr::run(const std::string &command, std::string_view input) const {
    cgp::Completion done =
        cgp::run_program({{program_, "-c", command}, timeout, max_output_bytes, input});
    if (done.start_errno != 0)
        throw cgp::file_error(done.start_errno, "run", program_ + " (name PBS's qmgr with --qmgr)");
    if (!done.status)
        throw cgp::Error(
            CGP_E_TIMED_OUT,
            fmt::format("qmgr -c '{}' did not finish within {} s and {}: check the server", command,
                        timeout.count(), adapter::size_text(max_output_bytes)));
    if (*done.status != 0)
        throw cgp::Error(
            CGP_E_SYSTEM,
            fmt::format("qmgr -c '{}' failed (only root on the server's host may manage hooks): {}",
                        command, join(split(done.errors, '\n'), "; ")));
    return std::move(done.output);
}

} // namespace pbs
