#include "slurm/step_lock.hpp"

#include "base/error.hpp"
#include "common/text.hpp"

#include <boost/filesystem/operations.hpp>
#include <fmt/format.h>

#include <cerrno>
#include <fcntl.h>
#include <unistd.h>

namespace adapter::slurm {
namespace {

constexpr std::string_view format_prefix = "step1.";

uint32_t take_number(std::string_view &text) {
    return static_cast<uint32_t>(cgp::whole_number(cgp::take_until(text, '.')).value_or(0));
}

} // namespace

std::string lock_name(const StepId &id) {
    return fmt::format("{}{}.{}.{}.{}", format_prefix, id.uid, id.job_id, id.job_group, id.step);
}

std::optional<StepId> parse_lock_name(std::string_view name) {
    std::string_view rest = name.substr(std::min(format_prefix.size(), name.size()));
    StepId id{take_number(rest), take_number(rest), std::string(cgp::take_until(rest, '.')),
              std::string(cgp::take_until(rest, '.'))};
    if (id.job_group.empty() || id.step.empty() || lock_name(id) != name)
        return std::nullopt;
    return id;
}

std::vector<StepId> steps_with_lock_files(const std::string &state_directory) {
    std::vector<StepId> steps;
    for (const std::string &name : cgp::names_in(state_directory))
        if (auto id = parse_lock_name(name))
            steps.push_back(std::move(*id));
    return steps;
}

std::optional<StepLock> StepLock::take(const std::string &state_directory, const StepId &id) {
    boost::filesystem::create_directories(state_directory);
    std::string path = state_directory + "/" + lock_name(id);
    cgp::Fd file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
    if (!file)
        throw cgp::file_error(errno, "open", path);
    // A record lock belongs to the process: unlike flock's, no forked child keeps it alive.
    struct flock whole {};
    whole.l_type = F_WRLCK;
    if (::fcntl(file.get(), F_SETLK, &whole) == 0)
        return StepLock(std::move(path), std::move(file));
    if (errno != EAGAIN && errno != EACCES)
        throw cgp::file_error(errno, "lock", path);
    return std::nullopt;
}

bool StepLock::unkillable() const {
    return ::lseek(file_.get(), 0, SEEK_END) > 0;
}

void StepLock::mark_unkillable() {
    if (!unkillable())
        cgp::write_all(file_.get(), "stuck\n", path_);
}

void StepLock::remove() {
    cgp::remove_file(path_);
}

} // namespace adapter::slurm
