#include "spool.hpp"

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "common/schedulers/gridengine_state.hpp"
#include "common/text.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <boost/filesystem/operations.hpp>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <syslog.h>

namespace gridengine {
namespace {

namespace fs = boost::filesystem;

// From sge_status(5). The first disables the host's queues and requeues the job. The second leaves
// the queues alone, and holds the job in the error state.
constexpr int failed_before_prolog = 7;
constexpr int application_error = 30;

std::string read_spool_file(const char *name) {
    return cgp::read_input(name, cgp::largest_file);
}

} // namespace

Task::Task() : text_(read_spool_file("config")) {
    for (std::string_view value : cgp::split(text_, "\n")) {
        const std::string key(cgp::take_until(value, '='));
        // Execd writes the user's paths as they are, so a line break in one could forge any key.
        if (config_.emplace(key, value).first->second != value)
            throw UnfitJob(fmt::format("the job sets {} twice: submit it without line breaks in "
                                       "its paths and names",
                                       cgp::quote(key)));
    }
    // The same line break would make a job pass for a task of another.
    if (!is_master() && fs::current_path().filename() != at("pe_task_id"))
        throw UnfitJob("the job sets pe_task_id: submit it without line breaks in its paths");
}

const std::string &Task::at(const std::string &key) const {
    if (!has(key))
        throw cgp::Error(CGP_E_UNSUPPORTED, "the shepherd's config has no " + key,
                         "this version of Grid Engine is not supported");
    return config_.at(key);
}

uint64_t Task::number(const std::string &key) const {
    if (const auto value = cgp::whole_number(at(key)))
        return *value;
    throw cgp::invalid("the shepherd's " + key, at(key), "is no number",
                       "this version of Grid Engine is not supported");
}

std::string Task::job() const {
    const uint64_t index = number("ja_task_id");
    return std::to_string(number("job_id")) + (index == 0 ? "" : "." + std::to_string(index));
}

std::string Task::name() const {
    return is_master() ? adapter::gridengine::master_task : at("pe_task_id");
}

// Of two lines for one variable, the later counts.
void Task::set_variables(const std::vector<std::string> &variables) const {
    if (!variables.empty())
        write_spool_file("environment",
                         read_spool_file("environment") + adapter::join(variables, "\n") + "\n");
}

void Task::hide_binding(bool hidden) const {
    if (!has("binding") || at("binding") == "NULL")
        return;
    const std::string line = "\nbinding=" + at("binding") + "\n";
    write_spool_file("config",
                     hidden ? boost::replace_all_copy(text_, line, "\nbinding=NULL\n") : text_);
}

void Task::tell_owner(const std::string &job_name, const std::string &text) const {
    const adapter::User owner = adapter::find_user(at("job_owner"));
    const bool merged = number("merge_stderr") != 0;
    fs::path path = fs::absolute(at(merged ? "stdout_path" : "stderr_path"), at("cwd"));
    // The connection of qrsh or qlogin has closed by now.
    if (has("qrsh_control_port") && is_master())
        path = owner.home;
    const adapter::ActingAs rights(owner);
    if (fs::is_directory(path))
        path /= fmt::format("{}.{}{}", job_name, merged ? 'o' : 'e', job());
    const cgp::Fd file(open(
        path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0644));
    if (!file)
        throw cgp::file_error(errno, "open", path.string());
    cgp::write_all(file.get(), text, path.string());
}

void write_spool_file(const std::string &name, const std::string &text) {
    struct stat directory {};
    if (stat(".", &directory) != 0)
        throw cgp::file_error(errno, "find the directory of", name);
    const adapter::ActingAs rights({"", directory.st_uid, directory.st_gid});
    cgp::replace_file(name, text, {.durable = false});
}

std::optional<uint64_t> usage_of_job(const char *key) {
    const std::string usage = cgp::read_file("usage").value_or("");
    return cgp::whole_number(cgp::assignment(usage, key).value_or(""));
}

int refuse(const std::exception &cause) {
    const int status =
        dynamic_cast<const UnfitJob *>(&cause) ? application_error : failed_before_prolog;
    syslog(LOG_ERR, "not starting a job: %s", cause.what());
    try {
        write_spool_file("error", fmt::format("cgplugin: {}\n", cause.what()));
        write_spool_file("exit_status", fmt::format("{}\n", status));
    } catch (const cgp::Error &failure) { // execd then goes by the status that we exit with
        syslog(LOG_ERR, "%s", failure.what());
    }
    return status;
}

} // namespace gridengine
