#include "common/schedulers/pbs_mom.hpp"

#include "base/files.hpp"
#include "common/text.hpp"

#include <fmt/format.h>

#include <cstdlib>

namespace adapter {
namespace {

constexpr size_t max_bytes = size_t{16} << 20U;

// From the first line such as "substate: 0x2a (42)". These precede all that a user wrote.
uint64_t header_number(const std::vector<std::string> &lines, std::string_view key) {
    for (const std::string &line : lines)
        if (const auto words = split(line, " \t()"); words.size() == 3 && words[0] == key)
            if (const auto number = cgp::whole_number(words[2]))
                return *number;
    throw cgp::Error(CGP_E_INVALID, fmt::format("printjob gave no line \"{}\"", key));
}

JobState state_of(uint64_t substate, bool first_host) {
    switch (substate) {
    case 41: // Before the first task. A sister host has the file only once the job has joined it.
        return first_host ? JobState::starting : JobState::running;
    case 42:
        return JobState::running;
    case 43:
    case 45:
        return JobState::suspended;
    case 71: // provisioning
    case 72: // waiting for the sisters
        return JobState::starting;
    default:
        return substate < 41 ? JobState::starting : JobState::ending;
    }
}

} // namespace

PbsDirectories parse_pbs_conf(const std::string &text) {
    Variables settings;
    for (const std::string &line : split(text, "\n")) {
        std::string_view value = line;
        const std::string_view name = cgp::trim(cgp::take_until(value, '='));
        const auto words = split(value, " \t\"'");
        settings[std::string(name)] = words.empty() ? "" : words.front();
    }
    const std::string &mom_home = settings["PBS_MOM_HOME"];
    return {settings["PBS_EXEC"], mom_home.empty() ? settings["PBS_HOME"] : mom_home};
}

std::optional<PbsDirectories> pbs_directories() {
    const char *named = secure_getenv("PBS_CONF_FILE");
    const std::string path = named != nullptr ? named : "/etc/pbs.conf";
    const auto bytes = cgp::read_input_if_present(path, max_bytes);
    if (!bytes)
        return std::nullopt;
    PbsDirectories found = parse_pbs_conf(cgp::plain_text(*bytes, path));
    if (!found.exec.starts_with('/') || !found.home.starts_with('/'))
        throw cgp::Error(CGP_E_INVALID,
                         fmt::format("{} must set PBS_EXEC and PBS_HOME to absolute paths", path));
    return found;
}

MomJob parse_printjob(const std::string &text) {
    const auto lines = split(text, "\n");
    // A sister saves the file before it has looked up the uid, so the owner is the attribute
    // "euser". Values that users choose can hold such a line too, but cannot remove the true one.
    constexpr std::string_view prefix = "euser = ";
    std::vector<std::string> users;
    for (const std::string &line : lines)
        if (const std::string_view attribute = cgp::trim(line); attribute.starts_with(prefix))
            users.emplace_back(attribute.substr(prefix.size()));
    if (users.size() != 1)
        throw cgp::Error(CGP_E_INVALID,
                         fmt::format("printjob gave {} lines \"euser\", not one", users.size()));
    const bool first_host = (header_number(lines, "svrflgs:") & 1U) != 0;
    return {users.front(), state_of(header_number(lines, "substate:"), first_host)};
}

MomJob read_job_file(const PbsDirectories &pbs, const std::string &path) {
    // The file's format is private to each release. The script printjob would, on the server's
    // host, set up the database's environment first.
    const std::string program = pbs.exec + "/bin/printjob.bin";
    const cgp::Completion printjob =
        cgp::run_program({{program, path}, std::chrono::seconds(20), max_bytes});
    if (printjob.status != 0)
        throw cgp::Error(CGP_E_EXEC,
                         fmt::format("'{} {}' failed: {}", program, path, why_failed(printjob)));
    return parse_printjob(printjob.output);
}

} // namespace adapter
