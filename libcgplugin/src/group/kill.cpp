#include "group/kill.hpp"

#include "group/freezer.hpp"
#include "group/members.hpp"
#include "host/process.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <csignal>

namespace cgp {
namespace {

void signal_each(const Group &group, int number) {
    std::optional<Error> first_failure;
    for (const int32_t pid : others_in(group))
        if (::kill(pid, number) != 0 && errno != ESRCH && !first_failure)
            first_failure = os_error(errno, fmt::format("cannot signal the process {}", pid));
    if (first_failure)
        throw Error(*first_failure);
}

void kill_once(Group &group, Deadline deadline) {
    const Group::Cgroup *unified = group.cgroup(CGP_CONTROLLER_UNIFIED);
    if (unified != nullptr && group.context().may_use(CGP_FEATURE_KILL) &&
        !holds_caller(group, CGP_CONTROLLER_UNIFIED)) {
        const DirPtr dir = group.try_dir(*unified);
        // On a hybrid host a process may be in the other hierarchies only, or frozen there.
        if (dir && unified->version().core.kill(*dir) && group.cgroups().size() == 1)
            return;
    }
    // Frozen, nobody forks away or frees a pid between the listing and the signal. A process in
    // state D never freezes, so that wait is short.
    kill_while_frozen(group, deadline.at_most(500), [&] { signal_each(group, SIGKILL); });
}

} // namespace

void send_signal(Group &group, int number) {
    group.check_may_be("signalled");
    if (number < 0 || number >= NSIG)
        throw invalid("the signal", std::to_string(number), "does not exist", "see kill -l");
    if (number == SIGKILL)
        kill_once(group, group.context().deadline());
    else
        signal_each(group, number);
}

bool kill_and_wait(Group &group, Deadline deadline) {
    const bool inside = holds_caller(group);
    const auto left = [&] { return inside ? !others_in(group).empty() : populated(group); };
    const Group::Cgroup *unified = inside ? nullptr : group.cgroup(CGP_CONTROLLER_UNIFIED);
    // Again and again, for processes that are attached or forked meanwhile.
    do {
        kill_once(group, deadline);
        Deadline round = deadline.at_most(100);
        if (const DirPtr dir = unified != nullptr ? group.try_dir(*unified) : nullptr)
            unified->version().core.await_empty(*dir, round);
        do {
            if (!left())
                return true;
        } while (round.pause());
    } while (!deadline.passed());
    return false;
}

void kill(Group &group, Deadline deadline) {
    group.check_may_be("killed");
    if (!kill_and_wait(group, deadline))
        throw Error(CGP_E_TIMED_OUT,
                    fmt::format("SIGKILL has not ended {}", describe_processes(others_in(group))),
                    "a process in state D waits for a device or a file system: mend that");
}

} // namespace cgp
