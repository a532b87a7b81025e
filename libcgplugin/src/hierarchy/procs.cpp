#include "hierarchy/procs.hpp"

#include "base/text.hpp"

#include <cerrno>
#include <fcntl.h>

namespace cgp {
namespace {

constexpr const char *procs_file = "cgroup.procs";

} // namespace

std::vector<int32_t> parse_pids(std::string_view text) {
    std::vector<int32_t> pids;
    for (const auto word : split(text))
        pids.push_back(static_cast<int32_t>(parse_number(word).value_or(0)));
    return pids;
}

std::vector<int32_t> listed_processes(const Dir &dir) {
    return parse_pids(dir.try_read_list(procs_file).value_or(""));
}

std::optional<std::string> find_process(const Dir &top, const Version &version) {
    return top.walk_until(
        [&](const Dir &dir, const std::string &) { return !version.core.pids(dir).empty(); });
}

bool is_populated(const Dir &top, const Version &version) {
    const auto state = version.core.state(top);
    return state ? state->populated : find_process(top, version).has_value();
}

Fd open_procs(const Dir &dir) {
    return dir.open_file(procs_file, O_WRONLY);
}

int try_move(int32_t pid, const Dir &to) {
    return to.try_write(procs_file, std::to_string(pid));
}

void move(int32_t pid, const Dir &to) {
    to.write(procs_file, std::to_string(pid));
}

bool move_all(const Dir &from, const Dir &to, const Version &version) {
    for (int pass = 0; pass < 100; ++pass) {
        const std::vector<int32_t> pids = version.core.pids(from);
        if (pids.empty())
            return true;
        for (const int32_t pid : pids) {
            // The kernel would take 0 for the caller.
            const int failure = pid > 0 ? try_move(pid, to) : 0;
            if (failure != 0 && failure != ESRCH)
                throw to.write_error(failure, procs_file, std::to_string(pid));
        }
    }
    return false;
}

} // namespace cgp
