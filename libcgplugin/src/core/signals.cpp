#include "core/signals.hpp"

#include "core/members.hpp"
#include "model/text.hpp"
#include "sys/process.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <csignal>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

namespace cgp {
namespace {

// Waits until cgroup.events has `key` at `value`. A cgroup that is removed counts as empty.
bool await_event(const Dir &dir, std::string_view key, uint64_t value, Deadline deadline) {
    const Fd events = dir.try_open("cgroup.events", O_RDONLY);
    do {
        std::string text;
        const int failure = events ? read_record(events.get(), text) : errno;
        if (failure != 0 && !(means_gone(failure) && value == 0))
            throw os_error(failure, "cannot read cgroup.events", dir.path());
        if (failure != 0 || field(text, key) == value)
            return true;
    } while (deadline.wait(events.get(), POLLPRI));
    return false;
}

class Freezer {
public:
    explicit Freezer(const Group &group) {
        const Group::Part *part = group.part(CGP_CONTROLLER_FREEZER);
        if (part == nullptr || !group.context().may_use(CGP_FEATURE_FREEZE))
            return;
        v2_ = part->v2();
        if (DirPtr dir = group.try_dir(*part); dir && dir->has(file()))
            dir_ = std::move(dir);
    }
    explicit operator bool() const { return dir_ != nullptr; }

    bool requested() const {
        return dir_->read_number(v2_ ? "cgroup.freeze" : "freezer.self_freezing") == 1U;
    }
    bool reached() const {
        return v2_ ? dir_->read_field("cgroup.events", "frozen") == 1U
                   : trim(dir_->read(file())) == "FROZEN";
    }
    bool freeze(Deadline deadline) const {
        do {
            // v1 can miss a process that forks or joins meanwhile, until it is asked again.
            dir_->write(file(), v2_ ? "1" : "FROZEN");
            if (v2_)
                return await_event(*dir_, "frozen", 1, deadline);
            if (reached())
                return true;
        } while (deadline.pause());
        return false;
    }
    void thaw() const { dir_->write(file(), v2_ ? "0" : "THAWED"); }
    void try_thaw() const { dir_->try_write(file(), v2_ ? "0" : "THAWED"); }
    // On v1 a frozen process does not even die. Each child has a state of its own, and below a
    // frozen ancestor the only way to thaw is to leave.
    void release_the_killed(const Group &group) const {
        if (v2_)
            return;
        const bool held_above = dir_->read_number("freezer.parent_freezing") == 1U;
        dir_->walk([&](const Dir &each, const std::string &) {
            each.try_write(file(), "THAWED");
            if (!held_above)
                return;
            // Signalled again, since nothing may leave alive.
            for (const int32_t pid : pids_in(each))
                if (pid > 0 && pid != ::getpid() && ::kill(pid, SIGKILL) == 0)
                    group.need(CGP_CONTROLLER_FREEZER)
                        .tree->dir->try_write("cgroup.procs", std::to_string(pid));
        });
    }

private:
    const char *file() const { return v2_ ? "cgroup.freeze" : "freezer.state"; }
    DirPtr dir_;
    bool v2_ = false;
};

// Thaws on every way out.
class Thawing {
public:
    explicit Thawing(const Freezer *freezer) : freezer_(freezer) {}
    ~Thawing() {
        if (freezer_ != nullptr)
            freezer_->try_thaw();
    }
    Thawing(const Thawing &) = delete;
    Thawing &operator=(const Thawing &) = delete;
    void cancel() { freezer_ = nullptr; }

private:
    const Freezer *freezer_;
};

Freezer need_freezer(const Group &group, const char *verb) {
    check_may_stop(group, verb);
    group.need(CGP_CONTROLLER_FREEZER);
    Freezer freezer(group);
    if (!freezer) {
        group.check_exists();
        throw Error(CGP_E_UNSUPPORTED, "this kernel has no freezer for cgroup v2",
                    "send SIGSTOP and SIGCONT instead, or use Linux 5.2 or later");
    }
    return freezer;
}

std::vector<int32_t> others_in(const Group &group) {
    std::vector<int32_t> pids = pids_of(group);
    std::erase(pids, ::getpid());
    return pids;
}

void signal_each(const Group &group, int number) {
    std::optional<Error> first_failure;
    for (const int32_t pid : others_in(group))
        if (::kill(pid, number) != 0 && errno != ESRCH && !first_failure)
            first_failure = os_error(errno, fmt::format("cannot signal the process {}", pid));
    if (first_failure)
        throw Error(*first_failure);
}

void kill_once(Group &group, Deadline deadline) {
    const Group::Part *unified = group.part(CGP_CONTROLLER_UNIFIED);
    if (unified != nullptr && group.context().may_use(CGP_FEATURE_KILL) &&
        !holds_caller(group, CGP_CONTROLLER_UNIFIED)) {

        const DirPtr dir = group.try_dir(*unified);
        // On a hybrid host a process may be in the v1 trees only, or frozen there.
        if (dir && dir->try_write("cgroup.kill", "1") == 0 && group.parts().size() == 1)
            return;
    }
    const Freezer freezer(group);
    // Frozen, nobody forks away or frees a pid between the listing and the signal. A process in D
    // state never freezes, so that wait is short.
    const bool freeze = freezer && !holds_caller(group, CGP_CONTROLLER_FREEZER);
    const Thawing thawing(freeze && !freezer.requested() ? &freezer : nullptr);
    if (freeze)
        freezer.freeze(deadline.at_most(500));
    signal_each(group, SIGKILL);
    if (freezer)
        freezer.release_the_killed(group);
}

} // namespace

void check_may_stop(const Group &group, const char *verb) {
    group.context().check_writable();
    if (group.is_root())
        throw Error(CGP_E_INVALID, fmt::format("the root cannot be {}", verb),
                    "name a group below it");
}

bool frozen(const Group &group) {
    const Freezer freezer(group);
    return freezer && freezer.reached();
}

uint32_t state_of(const Group &group) {
    const auto state = [](bool is_populated, bool is_frozen) -> uint32_t {
        return (is_populated ? CGP_STATE_POPULATED : 0) | (is_frozen ? CGP_STATE_FROZEN : 0);
    };
    // Schedulers poll this, and on v2 one read tells both.
    if (const Group::Part &part = group.parts().front(); part.v2())
        if (const auto events = group.dir(part)->try_read("cgroup.events"))
            return state(field(*events, "populated") == 1U,
                         field(*events, "frozen") == 1U &&
                             group.context().may_use(CGP_FEATURE_FREEZE));
    return state(populated(group), frozen(group));
}

void freeze(const Group &group, Deadline deadline) {
    const Freezer freezer = need_freezer(group, "frozen");
    check_caller_outside(group, CGP_CONTROLLER_FREEZER);
    Thawing thawing(&freezer);
    if (!freezer.freeze(deadline))
        throw Error(
            CGP_E_TIMED_OUT,
            fmt::format("the group {} did not freeze in time, and runs on", quote(group.name())),
            "a process may be waiting for a device or a file system: try again later");
    thawing.cancel();
}

void thaw(const Group &group) {
    need_freezer(group, "thawed").thaw();
}

void while_frozen(const Group &group, const std::function<void(bool)> &work) {
    if (!populated(group))
        return work(true);
    const Freezer freezer(group);
    if (!freezer || group.is_root() || holds_caller(group, CGP_CONTROLLER_FREEZER))
        return work(false);
    const Thawing thawing(freezer.requested() ? nullptr : &freezer);
    work(freezer.freeze(group.context().deadline().at_most(2000)));
}

void send_signal(Group &group, int number) {
    check_may_stop(group, "signalled");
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
    const Group::Part *unified = inside ? nullptr : group.part(CGP_CONTROLLER_UNIFIED);
    // Again and again, for processes that are attached or forked meanwhile.
    do {
        kill_once(group, deadline);
        Deadline round = deadline.at_most(100);
        if (const DirPtr dir = unified != nullptr ? group.try_dir(*unified) : nullptr)
            await_event(*dir, "populated", 0, round);
        do {
            if (!left())
                return true;
        } while (round.pause());
    } while (!deadline.passed());
    return false;
}

void kill(Group &group, Deadline deadline) {
    check_may_stop(group, "killed");
    if (!kill_and_wait(group, deadline))
        throw Error(CGP_E_TIMED_OUT,
                    fmt::format("SIGKILL has not ended {}", describe_processes(others_in(group))),
                    "a process in state D waits for a device or a file system: mend that");
}

} // namespace cgp
