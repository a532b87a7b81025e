#include "root/cleanup.hpp"

#include "base/lock.hpp"
#include "hierarchy/procs.hpp"
#include "hierarchy/removal.hpp"
#include "hierarchy/xattr.hpp"
#include "host/process.hpp"
#include "model/controllers.hpp"
#include "model/names.hpp"

#include <algorithm>
#include <cerrno>
#include <fcntl.h>
#include <set>
#include <unistd.h>

namespace cgp {
namespace {

constexpr const char *origin_xattr = "origin";

bool used_by_others(const Dir &dir) {
    struct flock range {};
    range.l_type = F_WRLCK;
    return ::fcntl(dir.fd(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

// systemd hears that a v1 cgroup is empty only once it has no children, so it may go on calling a
// scope active whose processes were all killed. A nested pid namespace would hide those that live.
bool has_ended(const std::string &tracked) {
    const DirPtr unit = Dir::open(tracked);
    return !unit || (tracked.ends_with(".scope") && !is_populated(*unit, cgroup_v1) &&
                     !nested_pid_namespace());
}

void remove_ended_unit(const Dir &slice, const Dir &dir, const std::string &tracked) try {
    const std::string name(last_of(dir.path()));
    // The lock that is taken to start this unit. Its holder runs this cleanup too.
    Lock lock(name, slice.path());
    const Lock::Held held(lock, Deadline(0));
    if (!has_ended(tracked))
        return;
    remove_descendants(dir);
    remove_cgroup(slice, name);
    // Last, since the caller may have no right to it.
    if (const DirPtr scope = Dir::open(tracked))
        remove_descendants(*scope);
} catch (const Error &) {
    // What another unit left must not stop this caller, and the next one tries again.
}

// `tracked` is the same slice in systemd's own hierarchy. `live` has the units there that are
// known to run, since most appear in several hierarchies.
void remove_ended_in(const Dir &slice, const std::string &tracked, std::set<std::string> &live) {
    for (const std::string &name : slice.children()) {
        const std::string unit = join(tracked, name);
        const DirPtr dir = live.contains(unit) ? nullptr : slice.find(name);
        if (!dir)
            continue;
        const Origin origin = read_origin(*dir);
        if (name.ends_with(".slice")) {
            remove_ended_in(*dir, unit, live);
            if (origin.for_unit && origin.temporary)
                remove_if_unused(dir->path());
        } else if (origin.for_unit && has_ended(unit)) {
            remove_ended_unit(slice, *dir, unit);
        } else if (origin.for_unit) {
            live.insert(unit);
        }
    }
}

} // namespace

void write_origin(const Dir &dir, Origin origin) {
    // Without the attribute, the maker still removes it.
    write_xattr_numbers(dir, origin_xattr, {origin.temporary ? 1U : 0U, origin.for_unit ? 1U : 0U});
}

Origin read_origin(const Dir &dir) {
    const std::vector<uint64_t> numbers = read_xattr_numbers(dir, origin_xattr, 2);
    return {numbers[0] != 0, numbers[1] != 0};
}

void mark_in_use(const Dir &dir, bool in_use) {
    // Nobody can open a directory for writing, so nobody can hold a lock that blocks this one.
    struct flock range {};
    range.l_type = in_use ? F_RDLCK : F_UNLCK;
    ::fcntl(dir.fd(), F_OFD_SETLK, &range);
}

bool remove_if_unused(const std::string &path) {
    const DirPtr dir = Dir::open(path);
    return !dir || (!used_by_others(*dir) && (::rmdir(path.c_str()) == 0 || errno == ENOENT));
}

void remove_temporary(const Hierarchy &hierarchy) {
    for (std::string path = hierarchy.dir->path(); path != hierarchy.mount.point;
         path = std::string(parent_of(path))) {
        const DirPtr dir = Dir::open(path);
        if (!dir)
            continue;
        const Origin origin = read_origin(*dir);
        if (!origin.temporary)
            return;
        if (remove_if_unused(path))
            continue;
        // Its last user leaves groups in it, so it is meant to last.
        if (path == hierarchy.dir->path() && !origin.for_unit && !used_by_others(*dir))
            write_origin(*dir, {});
        return;
    }
}

void remove_ended_units(const std::vector<Mount> &mounts) {
    const std::vector<Mount> kinds = one_per_hierarchy(mounts);
    const auto tracking = std::find_if(kinds.begin(), kinds.end(), [](const Mount &mount) {
        return mount.controllers == CGP_CONTROLLER_SYSTEMD;
    });
    if (tracking == kinds.end())
        return;
    // Where another mount hides that hierarchy, every unit would seem to have ended.
    if (const DirPtr top = Dir::open(tracking->point); !top || !top->alive())
        return;
    std::set<std::string> live;
    for (const Mount &kind : kinds)
        if (!kind.managed_by_systemd() && kind.root == tracking->root)
            if (const DirPtr top = Dir::open(kind.point); top && top->writable())
                remove_ended_in(*top, tracking->point, live);
}

} // namespace cgp
