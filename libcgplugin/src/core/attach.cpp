#include "core/members.hpp"

#include "model/controllers.hpp"
#include "model/names.hpp"
#include "sys/child.hpp"
#include "sys/process.hpp"
#include "v2/v2.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <fcntl.h>
#include <set>

namespace cgp {
namespace {

// Where the group's processes go in one tree.
DirPtr destination(const Group &group, const Tree &tree) {
    const Group::Part *part = group.part(tree.controllers);
    if (part == nullptr) {
        // The nearest ancestor's limits must still hold.
        for (std::string_view name = group.name();;) {
            name = parent_of(name);
            if (DirPtr ancestor = name.empty() ? tree.dir : tree.dir->find(std::string(name)))
                return ancestor;
        }
    }
    DirPtr dir = group.dir(*part);
    if (!tree.v2() || trim(dir->read("cgroup.subtree_control")).empty() || v2::is_top(*dir))
        return dir;
    const std::string leaf = group.is_root() ? group.context().settings().leaf : process_leaf;
    dir->make(leaf);
    return dir->child(leaf);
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

class Mover {
public:
    Mover(Group &group, const cgp_attach_options &options) : group_(group), options_(options) {
        group.context().check_writable();
        for (const Tree &tree : group.context().trees())
            if (options.controllers == 0 || (tree.controllers & options.controllers) != 0 ||
                group.context().trees().size() == 1)
                doors_.push_back({&tree});
        if (doors_.empty())
            throw group.context().root().lack_of(each_bit(options.controllers).front());
    }

    // False if it was there already, or is another user's.
    bool move(int32_t pid) {
        if (has(CGP_ATTACH_ONLY_UID))
            if (const auto user = real_user(pid); user && *user != options_.uid)
                return false;
        const std::string cgroups = has(CGP_ATTACH_EXACT) ? "" : read_cgroups(pid).value_or("");
        bool moved = false;
        for (Door &door : doors_) {
            if (is_there(door, membership(cgroups, door.tree->mount).value_or("")))
                continue;
            int failure = pass(door, pid);
            if (failure == EBUSY) {
                // The group has just had its first child.
                const auto held = group_.context().locked();
                door.dir = nullptr;
                failure = pass(door, pid);
            }
            if (failure == ESRCH && has(CGP_ATTACH_SKIP_GONE))
                return true;
            if (failure != 0)
                throw attach_error(failure, pid, *door.dir);
            moved = true;
        }
        if (moved)
            ++group_.arrivals;
        else
            group_.check_exists();
        return moved;
    }

private:
    struct Door {
        const Tree *tree;
        DirPtr dir;
        Fd procs;
    };

    bool has(uint32_t flag) const { return (options_.flags & flag) != 0; }

    void open(Door &door) {
        if (door.dir)
            return;
        door.dir = destination(group_, *door.tree);
        door.procs = door.dir->open_file("cgroup.procs", O_WRONLY);
    }

    bool is_there(Door &door, std::string_view path) {
        const Tree &tree = *door.tree;
        if (group_.part(tree.controllers) != nullptr)
            return within(path, group_.cgroup_path(tree));
        open(door);
        return path == join(tree.path, below(door.dir->path(), tree.dir->path()));
    }

    int pass(Door &door, int32_t pid) {
        open(door);
        return write_once(door.procs.get(), std::to_string(pid));
    }

    Group &group_;
    cgp_attach_options options_;
    std::vector<Door> doors_;
};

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
    // A member may fork between the listing and its move.
    for (bool again = true; again;) {
        if (deadline.passed())
            throw Error(CGP_E_TIMED_OUT,
                        fmt::format("the session {} forks faster than it moves", session),
                        "stop its processes first, or end the job");
        again = false;
        for (const int32_t pid : session_members(session)) {
            if (seen.insert(pid).second && mover.move(pid))
                again = true;
        }
    }
    if (seen.empty() && (options.flags & CGP_ATTACH_SKIP_GONE) == 0)
        throw os_error(ESRCH, fmt::format("cannot find a process of the session {}", session));
}

std::vector<Fd> open_entry(Group &group) {
    group.context().check_writable();
    std::vector<Fd> files;
    for (const Tree &tree : group.context().trees())
        files.push_back(destination(group, tree)->open_file("cgroup.procs", O_WRONLY));
    return files;
}

int32_t spawn(Group &group, const char *const *argv, const cgp_spawn_options &options) {
    Context &context = group.context();
    context.check_writable();
    const Deadline deadline = context.deadline();
    const Tree &last = context.trees().back();
    std::optional<int32_t> pid;
    if (last.v2() && context.may_use(CGP_FEATURE_CLONE_INTO)) {
        const DirPtr birthplace = destination(group, last);
        Launch request{argv, options, birthplace->fd()};
        request.reset_affinity =
            (last.controllers & group.controllers() & CGP_CONTROLLER_CPUSET) != 0;
        for (const Tree &tree : context.trees())
            if (!tree.v2())
                request.procs_files.push_back(
                    destination(group, tree)->open_file("cgroup.procs", O_WRONLY));
        pid = launch(request, deadline);
    }
    if (!pid)
        pid = launch({argv, options, -1, open_entry(group)}, deadline);
    ++group.arrivals;
    return pid.value();
}

} // namespace cgp
