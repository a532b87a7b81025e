#include "slurm/claims.hpp"

#include "common/text.hpp"

#include <boost/filesystem/directory.hpp>
#include <boost/filesystem/operations.hpp>
#include <fmt/core.h>

#include <cerrno>
#include <charconv>
#include <fcntl.h>
#include <unistd.h>

namespace adapter::slurm {
namespace {

constexpr std::string_view format_prefix = "step1.";

uint32_t take_number(std::string_view &text) {
    const std::string_view field = take_until(text, '.');
    uint32_t number = 0;
    std::from_chars(field.data(), field.data() + field.size(), number);
    return number;
}

} // namespace

std::string claim_name(const StepId &id) {
    return fmt::format("{}{}.{}.{}.{}", format_prefix, id.uid, id.job_id, id.job_group, id.step);
}

std::optional<StepId> parse_claim_name(std::string_view name) {
    std::string_view rest = name.substr(std::min(format_prefix.size(), name.size()));
    const StepId id{take_number(rest), take_number(rest), std::string(take_until(rest, '.')),
                    std::string(take_until(rest, '.'))};
    if (id.job_group.empty() || id.step.empty() || claim_name(id) != name)
        return std::nullopt;
    return id;
}

std::vector<StepId> claimed_steps(const std::string &state_directory) {
    std::vector<StepId> steps;
    if (!boost::filesystem::exists(state_directory))
        return steps;
    for (const auto &entry : boost::filesystem::directory_iterator(state_directory))
        if (auto id = parse_claim_name(entry.path().filename().string()))
            steps.push_back(std::move(*id));
    return steps;
}

std::optional<Claim> Claim::take(const std::string &state_directory, const StepId &id) {
    boost::filesystem::create_directories(state_directory);
    std::string path = state_directory + "/" + claim_name(id);
    Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
    if (!file)
        fail_errno("open", path);
    // A record lock belongs to the process: unlike flock's, no forked child keeps it alive.
    struct flock whole {};
    whole.l_type = F_WRLCK;
    if (::fcntl(file.get(), F_SETLK, &whole) == 0)
        return Claim(std::move(path), std::move(file));
    if (errno != EAGAIN && errno != EACCES)
        fail_errno("lock", path);
    return std::nullopt;
}

bool Claim::stuck() const {
    return ::lseek(file_.get(), 0, SEEK_END) > 0;
}

void Claim::mark_stuck() {
    if (!stuck())
        write_all(file_.get(), "stuck\n", path_);
}

void Claim::remove() {
    remove_file(path_);
}

} // namespace adapter::slurm
