#include "group/attach.hpp"

#include "base/files.hpp"
#include "group/limits.hpp"
#include "group/oom_group.hpp"
#include "hierarchy/procs.hpp"
#include "host/child.hpp"
#include "host/inherited.hpp"
#include "host/process.hpp"
#include "model/controllers.hpp"
#include "model/names.hpp"
#include "model/size.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <fcntl.h>
#include <set>

namespace cgp {
namespace {

// Where the group's processes go in one hierarchy.
DirPtr destination(const Group &group, const Hierarchy &hierarchy) {
    const Group::Cgroup *cgroup = group.cgroup(hierarchy.controllers);
    if (cgroup == nullptr) {
        // The nearest ancestor's limits must still hold.
        for (std::string_view name = group.name();;) {
            name = parent_of(name);
            if (DirPtr ancestor =
                    name.empty() ? hierarchy.dir : hierarchy.dir->find(std::string(name)))
                return ancestor;
        }
    }
    return hierarchy.version().core.process_directory(
        group.dir(*cgroup), group.is_root() ? group.context().settings().leaf : process_leaf);
}

Error attach_error(int number, int32_t pid, const Dir &dir) {
    const Error error = os_error(number, fmt::format("cannot move the process {}", pid), dir.path(),
                                 std::to_string(pid));
    if (number == EINVAL)
        return error.explained(CGP_E_INVALID, "kernel threads cannot move, nor real-time processes "
                                              "into a cpu group: give it a normal policy first");
    if (number == ENOSPC)
        return error.explained(CGP_E_INVALID,
                               "the cpuset has no CPU or memory node online: give it some");
    if (number == ENOENT && dir.alive())
        return error.explained(CGP_E_NOT_DELEGATED, "it is outside this cgroup namespace");
    return Error(error);
}

// Pages stay charged to the cgroup in which they were first touched, so no limit here covers them.
void check_memory_fits(const Group &group, const std::vector<int32_t> &pids) {
    const Limits limits = read_limits(
        group, true, limit_keys({CGP_LIMIT_MEMORY_MAX_BYTES, CGP_LIMIT_SWAP_MAX_BYTES}));
    const uint64_t memory = limits.get(CGP_LIMIT_MEMORY_MAX_BYTES).value_or(CGP_UNLIMITED);
    const uint64_t swap = limits.get(CGP_LIMIT_SWAP_MAX_BYTES).value_or(CGP_UNLIMITED);
    if (memory == CGP_UNLIMITED)
        return;
    const HeldMemory held = memory_held_by(pids);
    const uint64_t total = held.resident + held.swapped;
    if (held.resident > memory || minus(total, memory) > swap)
        throw Error(CGP_E_BUSY,
                    fmt::format("{} of memory would escape the limit of {} on the group {}: it is "
                                "in use already, by {}",
                                format_size(total), format_size(memory), quote(group.name()),
                                describe_processes(pids)),
                    "attach a process before it takes its memory, or raise the limit");
}

class Mover {
public:
    Mover(Group &group, const cgp_attach_options &options) : group_(group), options_(options) {
        group.context().check_writable();
        for (const Hierarchy &hierarchy : group.context().hierarchies())
            if (options.controllers == 0 || (hierarchy.controllers & options.controllers) != 0 ||
                group.context().hierarchies().size() == 1)
                targets_.push_back({&hierarchy});
        if (targets_.empty())
            throw group.context().root().lack_of(each_bit(options.controllers).front());
        if (has(CGP_ATTACH_AS_JOB))
            check_proc_is_ours();
    }

    // Comes before the first of these moves.
    void prepare(std::span<const int32_t> pids) {
        for (Target &target : targets_) {
            if (!has(CGP_ATTACH_AS_JOB) ||
                (target.hierarchy->controllers & CGP_CONTROLLER_MEMORY) == 0)
                continue;
            std::vector<int32_t> outside;
            for (const int32_t pid : pids)
                if (const auto cgroups = read_cgroups(pid);
                    cgroups && is_wanted(pid) &&
                    !is_there(target, membership(*cgroups, target.hierarchy->mount).value_or("")))
                    outside.push_back(pid);
            check_memory_fits(*memory_holder(), outside);
        }
        kill_all_before_joining(group_);
    }

    // False if it was there already, or is another user's.
    bool move(int32_t pid) {
        if (!is_wanted(pid))
            return false;
        const std::string cgroups = has(CGP_ATTACH_EXACT) ? "" : read_cgroups(pid).value_or("");
        bool moved = false;
        for (Target &target : targets_) {
            if (is_there(target, membership(cgroups, target.hierarchy->mount).value_or("")))
                continue;
            int failure = write_pid(target, pid);
            if (failure == EBUSY) {
                // The group has just had its first child.
                const auto held = group_.context().locked();
                target.dir = nullptr;
                failure = write_pid(target, pid);
            }
            if (failure == ESRCH && has(CGP_ATTACH_SKIP_GONE))
                return true;
            if (failure != 0)
                throw attach_error(failure, pid, *target.dir);
            moved = true;
        }
        if (moved)
            ++group_.arrivals;
        else
            group_.check_exists();
        if (has(CGP_ATTACH_AS_JOB)) {
            drop_oom_protection(pid);
            reset_cpu_affinity(pid);
        }
        return moved;
    }

private:
    // The group's cgroup in one hierarchy, opened at its first use.
    struct Target {
        const Hierarchy *hierarchy;
        DirPtr dir;
        Fd procs;
    };

    bool has(uint32_t flag) const { return (options_.flags & flag) != 0; }

    bool is_wanted(int32_t pid) const {
        return !has(CGP_ATTACH_ONLY_UID) || real_user(pid).value_or(options_.uid) == options_.uid;
    }

    // The group, or else its nearest ancestor that is in the memory hierarchy.
    GroupPtr memory_holder() const {
        for (std::string_view name = group_.name(); !name.empty(); name = parent_of(name))
            if (GroupPtr found =
                    Group::find(group_.shared_context(), std::string(name), group_.controllers());
                found && found->cgroup(CGP_CONTROLLER_MEMORY) != nullptr)
                return found;
        return Group::root(group_.shared_context());
    }

    void open(Target &target) {
        if (target.dir)
            return;
        target.dir = destination(group_, *target.hierarchy);
        target.procs = open_procs(*target.dir);
    }

    bool is_there(Target &target, std::string_view path) {
        const Hierarchy &hierarchy = *target.hierarchy;
        if (const Group::Cgroup *cgroup = group_.cgroup(hierarchy.controllers))
            return within(path, group_.path(*cgroup));
        open(target);
        return path == join(hierarchy.path, below(target.dir->path(), hierarchy.dir->path()));
    }

    int write_pid(Target &target, int32_t pid) {
        open(target);
        return write_once(target.procs.get(), std::to_string(pid));
    }

    Group &group_;
    cgp_attach_options options_;
    std::vector<Target> targets_;
};

// Before Linux 6.3 a process that is born in a cpuset keeps its parent's CPUs and memory nodes.
// It can put its CPUs right, but only a move changes its nodes.
bool confined_from_birth(DirPtr dir, const Version &version, bool resets_affinity) {
    static const bool one_node =
        trim(read_file("/sys/devices/system/node/possible").value_or("")) == "0";
    if ((one_node && resets_affinity) || version.core.applies_cpuset_at_birth(*dir))
        return true;
    Limits cpuset;
    for (; dir && cpuset.entries().empty() && dir->alive(); dir = dir->find(".."))
        version.read_limits(CGP_CONTROLLER_CPUSET, {*dir, cpuset, all_limit_keys, true});
    if (cpuset.entries().empty())
        return true;
    const std::string status = read_file("/proc/thread-self/status").value_or("");
    const auto same = [&](uint32_t key, std::string_view name) {
        const Limits::Entry *wanted = cpuset.find(key);
        const auto own = proc_field(status, name);
        return wanted != nullptr && !own.empty() && own.front() == wanted->list;
    };
    return same(CGP_LIMIT_MEMS, "Mems_allowed_list") &&
           (resets_affinity || same(CGP_LIMIT_CPUS, "Cpus_allowed_list"));
}

enum class Threads { one, any };

// With which a process of so many threads enters the group, in each hierarchy but `except`.
std::vector<Fd> entry_files(Group &group, Threads threads, const Hierarchy *except = nullptr) {
    kill_all_before_joining(group);
    std::vector<Fd> files;
    for (const Hierarchy &hierarchy : group.context().hierarchies()) {
        if (&hierarchy == except)
            continue;
        const DirPtr dir = destination(group, hierarchy);
        files.push_back(
            threads == Threads::one
                ? dir->open_file(hierarchy.version().core.single_thread_file(), O_WRONLY)
                : open_procs(*dir));
    }
    return files;
}

void check_pid(const char *what, int32_t pid) {
    // The kernel would take 0 for the caller.
    if (pid < 1)
        throw invalid(what, std::to_string(pid), "is below 1", "pass the id of a process");
}

} // namespace

void attach(Group &group, std::span<const int32_t> pids, const cgp_attach_options &options) {
    for (const int32_t pid : pids)
        check_pid("the pid", pid);
    Mover mover(group, options);
    mover.prepare(pids);
    for (const int32_t pid : pids)
        mover.move(pid);
}

void attach_session(Group &group, int32_t session, const cgp_attach_options &options) {
    check_pid("the session", session);
    cgp_attach_options lenient = options;
    lenient.flags |= CGP_ATTACH_SKIP_GONE;
    Mover mover(group, lenient);
    const Deadline deadline = group.context().deadline();
    std::set<int32_t> seen;
    std::vector<int32_t> members = session_members(session);
    mover.prepare(members);
    // A member may fork between the listing and its move.
    for (bool again = true; again;) {
        if (deadline.passed())
            throw Error(CGP_E_TIMED_OUT,
                        fmt::format("the session {} forks faster than it moves", session),
                        "stop its processes first, or end the job");
        again = false;
        for (const int32_t pid : members) {
            if (seen.insert(pid).second && mover.move(pid))
                again = true;
        }
        if (again)
            members = session_members(session);
    }
    if (seen.empty() && (options.flags & CGP_ATTACH_SKIP_GONE) == 0)
        throw os_error(ESRCH, fmt::format("cannot find a process of the session {}", session));
}

std::vector<Fd> open_entry(Group &group) {
    group.context().check_writable();
    // The caller's child may have started threads by the time that it enters.
    return entry_files(group, Threads::any);
}

int32_t spawn(Group &group, const char *const *argv, const cgp_spawn_options &options) {
    Context &context = group.context();
    context.check_writable();
    const Deadline deadline = context.deadline();
    const Hierarchy *unified = context.root().unified();
    // Since Linux 6.2 a process keeps its own affinity even when it moves into a cpuset.
    const bool has_cpuset =
        std::any_of(group.cgroups().begin(), group.cgroups().end(), [&](auto &cgroup) {
            return (cgroup.hierarchy->controllers & group.controllers() & CGP_CONTROLLER_CPUSET) !=
                   0;
        });
    std::optional<int32_t> pid;
    const DirPtr first = unified != nullptr && context.may_use(CGP_FEATURE_CLONE_INTO)
                             ? destination(group, *unified)
                             : nullptr;
    if (first && confined_from_birth(first, unified->version(), has_cpuset))
        pid = launch(
            {argv, options, first->fd(), entry_files(group, Threads::one, unified), has_cpuset},
            deadline);
    if (!pid)
        pid = launch({argv, options, -1, entry_files(group, Threads::one), has_cpuset}, deadline);
    ++group.arrivals;
    return pid.value();
}

} // namespace cgp
