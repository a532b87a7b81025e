#include "root/root.hpp"

#include "base/lock.hpp"
#include "hierarchy/procs.hpp"
#include "hierarchy/xattr.hpp"
#include "host/process.hpp"
#include "host/system.hpp"
#include "model/names.hpp"
#include "root/cleanup.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <unistd.h>

namespace cgp {
namespace {

constexpr const char *scope_advice = "start in a cgroup of your own (systemd-run --scope -p "
                                     "Delegate=yes COMMAND, with --user if not "
                                     "root), or make an empty cgroup and name it as the root";

void check_usable(const Hierarchy &hierarchy) {
    if (!hierarchy.dir->writable())
        throw os_error(errno, "cannot make groups in the cgroup", hierarchy.dir->path());
    hierarchy.version().subtree.check_domain(*hierarchy.dir);
}

bool is_exiting(int32_t pid) {
    if (pid <= 0)
        return false;
    const auto process = read_process(pid);
    // With hidepid, /proc also lacks the processes of other users.
    return process ? process->exiting : ::kill(pid, 0) != 0 && errno == ESRCH;
}

// One that is exiting cannot be moved, and may take a moment, as that which detaches the probe
// does. If others may not be moved and one of them stays, the root is refused without that wait.
std::vector<int32_t> lasting_processes(const Hierarchy &hierarchy, bool all_are_ours) {
    for (Deadline deadline(1000);;) {
        std::vector<int32_t> pids = hierarchy.version().core.pids(*hierarchy.dir);
        std::vector<int32_t> others = pids;
        std::erase(others, ::getpid());
        const bool wait = all_are_ours ? std::ranges::any_of(others, is_exiting)
                                       : !others.empty() && std::ranges::all_of(others, is_exiting);
        if (!wait || !deadline.pause())
            return pids;
    }
}

} // namespace

Root::Root(const Settings &settings)
    : settings_(settings), wanted_(settings.wanted), owner_(::getpid()) {
    std::vector<Mount> mounts = cgroup_mounts();
    host_hierarchy_ = cgp::host_hierarchy(mounts);
    std::erase_if(mounts,
                  [&](const Mount &mount) { return !within(mount.point, settings.mount_point); });
    if (mounts.empty())
        throw Error(CGP_E_UNSUPPORTED,
                    fmt::format("no cgroup file system is mounted below {}", settings.mount_point),
                    "mount one (mount -t cgroup2 none /sys/fs/cgroup)");
    try {
        locate(mounts);
    } catch (...) {
        undo(true);
        throw;
    }
}

Root::~Root() {
    if (owner_ == ::getpid())
        undo(settings_.has(CGP_CONTEXT_TEMPORARY));
}

void Root::locate(const std::vector<Mount> &mounts) {
    const bool read_only = settings_.has(CGP_CONTEXT_READ_ONLY);
    if (settings_.root != CGP_ROOT_PATH && !read_only)
        remove_ended_units(mounts);
    if (settings_.root == CGP_ROOT_UNIT)
        return open_unit(mounts,
                         {settings_.unit, settings_.slice, settings_.has(CGP_CONTEXT_KEEPER)});
    if (settings_.root == CGP_ROOT_AUTO && !read_only && systemd::available())
        return open_automatic(mounts);
    if (settings_.root != CGP_ROOT_PATH)
        return open_own_cgroup(mounts);
    hold_controllers_if_needed(mounts);
    open_hierarchies(mounts, as_cgroup_path(mounts, settings_.path),
                     settings_.has(CGP_CONTEXT_CREATE) ? Make::path : Make::nothing);
    if (!read_only)
        vacate(hierarchies_.back(), false);
}

void Root::open_own_cgroup(const std::vector<Mount> &mounts) {
    open_hierarchies(mounts, "", Make::nothing);
    if (!settings_.has(CGP_CONTEXT_READ_ONLY))
        vacate(hierarchies_.back(), false);
}

void Root::open_hierarchies(const std::vector<Mount> &mounts, const std::string &path, Make make) {
    hierarchies_.clear();
    lacking_.clear();
    const bool automatic = settings_.root == CGP_ROOT_AUTO;
    const std::string own = path.empty() || automatic ? own_cgroups() : "";
    const std::string unit_path =
        path.empty()
            ? std::string(membership(own, {.controllers = CGP_CONTROLLER_SYSTEMD}).value_or("/"))
            : path;
    const std::vector<Mount> kinds = one_per_hierarchy(mounts);
    for (const Mount &kind : kinds) {
        const uint32_t offered = version_of(kind).subtree.offered(kind) & ~controllers();
        const bool is_unified = kind.controllers == CGP_CONTROLLER_UNIFIED;
        if ((offered & wanted_) == 0 && !(is_unified && kinds.size() == 1))
            continue;
        try {
            // A new scope leaves the caller where it was in the hierarchies that systemd does not
            // manage.
            const bool from_caller = path.empty() || (automatic && !kind.managed_by_systemd());
            std::string here = from_caller ? std::string(membership(own, kind).value_or("")) : path;
            // An earlier context has moved the caller to the leaf.
            if (from_caller && is_unified && last_of(here) == settings_.leaf)
                here = std::string(parent_of(here));
            // Where a unit has no cgroup, systemd leaves its processes in a slice's or at the top.
            // There our groups would stand among those of all other software.
            const bool mirror = from_caller && !is_unified && here != unit_path &&
                                within(unit_path, here) &&
                                (here == "/" || here.ends_with(".slice"));
            hierarchies_.push_back(
                mirror ? open_hierarchy(mounts, kind, unit_path, Make::unit_path)
                       : open_hierarchy(mounts, kind, here, from_caller ? Make::nothing : make));
        } catch (const Error &error) {
            if (!error.gone() && error.code() != CGP_E_NOT_DELEGATED)
                throw;
            for (const uint32_t controller : each_bit(offered))
                lacking_.emplace(controller, error);
        }
    }
    if (hierarchies_.empty())
        throw lack_of(lacking_.empty() ? each_bit(wanted_).front() : lacking_.begin()->first);
    if (const uint32_t missing = settings_.required & ~controllers())
        throw lack_of(each_bit(missing).front());
}

Hierarchy Root::open_hierarchy(const std::vector<Mount> &mounts, const Mount &kind,
                               std::string path, Make make) {
    const bool read_only = settings_.has(CGP_CONTEXT_READ_ONLY);
    const Mount &mount = mount_showing(mounts, kind, path);
    Hierarchy hierarchy{mount, mount.controllers, std::move(path)};
    for (int attempt = 0; !hierarchy.dir; ++attempt) {
        try {
            hierarchy.dir = make_path(mount, below(hierarchy.path, mount.root),
                                      read_only ? Make::nothing : make);
        } catch (const Error &error) {
            // Another context has just removed an ancestor that it left empty.
            if (!error.gone() || read_only || make == Make::nothing || attempt == 9)
                throw;
        }
    }
    if (settings_.keeps_files)
        hierarchy.dir =
            hierarchy.dir->keeping(settings_.descriptor_budget / mounts.size(), mount.v2);
    if (!read_only) {
        if (settings_.has(CGP_CONTEXT_TEMPORARY) || make == Make::unit_path)
            mark_in_use(*hierarchy.dir, true);
        check_usable(hierarchy);
        hierarchy.version().prepare(*hierarchy.dir, mount.controllers, false);
    }
    if (mount.controllers == CGP_CONTROLLER_UNIFIED)
        choose_controllers(hierarchy);
    return hierarchy;
}

// Other hierarchies have those that they were mounted with.
void Root::choose_controllers(Hierarchy &hierarchy) {
    if (!settings_.has(CGP_CONTEXT_READ_ONLY))
        enable_above(hierarchy);
    const Subtree &subtree = hierarchy.version().subtree;
    const uint32_t available = subtree.available(*hierarchy.dir);
    hierarchy.controllers = (built_in_controllers & ~controllers()) | (available & wanted_);
    uint32_t withheld = wanted_ & ~available & ~built_in_controllers;
    if (withheld != 0)
        withheld &= subtree.offered(hierarchy.mount);
    for (const uint32_t controller : each_bit(withheld))
        lacking_.emplace(
            controller,
            Error(CGP_E_NOT_DELEGATED,
                  fmt::format("the {} controller is not delegated to the root",
                              controller_name(controller)),
                  {"add it to cgroup.subtree_control of each cgroup above, or to Delegate= of the "
                   "unit (for a user: user@.service)",
                   hierarchy.dir->path()}));
}

// No unit file can ask for these, so they are the exception to leaving the ancestors alone.
void Root::enable_above(const Hierarchy &hierarchy) const {
    const bool in_unit = settings_.root == CGP_ROOT_AUTO || settings_.root == CGP_ROOT_UNIT;
    uint32_t missing = (in_unit ? wanted_ : settings_.named) & systemd_ignores_on_v2;
    const Subtree &subtree = hierarchy.version().subtree;
    if (missing != 0)
        missing &= ~subtree.available(*hierarchy.dir);
    DirPtr dir = missing != 0 ? Dir::open(hierarchy.mount.point) : nullptr;
    for (const auto name : split(below(hierarchy.path, hierarchy.mount.root), "/")) {
        if (!dir)
            return;
        // A refusal shows afterwards, as a controller that is not delegated.
        for (const uint32_t controller : each_bit(missing & subtree.available(*dir)))
            subtree.try_enable(*dir, controller);
        dir = dir->find(std::string(name));
    }
}

DirPtr Root::make_path(const Mount &mount, std::string_view relative, Make make) {
    const bool create = make != Make::nothing;
    const std::string whole = join(mount.point, relative);
    const Version &version = version_of(mount);
    const bool is_unified = mount.controllers == CGP_CONTROLLER_UNIFIED;
    const bool enable = is_unified && settings_.has(CGP_CONTEXT_ENABLE_ANCESTORS) &&
                        !settings_.has(CGP_CONTEXT_READ_ONLY);
    // A cpuset whose maker died may lack its lists.
    const bool repair = create && (mount.controllers & CGP_CONTROLLER_CPUSET) != 0;
    if (DirPtr dir = enable || repair ? nullptr : Dir::open(whole))
        return dir;

    DirPtr dir = Dir::open(mount.point);
    bool ours = false;
    for (const auto piece : split(relative, "/")) {
        const std::string name(piece);
        if (!dir)
            break;
        if (enable || ours)
            version.subtree.enable(*dir,
                                   wanted_ & version.subtree.available(*dir) &
                                       ~version.subtree.enabled(*dir, nullptr),
                                   settings_.required);
        // Nothing may fail between making it and noting that.
        std::string path = join(dir->path(), name);
        made_.reserve(made_.size() + 1);
        const DirPtr made = create && !dir->has(name.c_str()) ? dir->make(name) : nullptr;
        ours = made != nullptr;
        if (ours)
            made_.push_back(std::move(path));
        dir = ours ? made : dir->find(name);
        const bool for_unit = make == Make::unit_path && !is_unified;
        const bool temporary = settings_.has(CGP_CONTEXT_TEMPORARY);
        if (ours && (for_unit || temporary))
            write_origin(*dir, {temporary, for_unit});
        if (dir && create)
            version.prepare(*dir, mount.controllers, ours);
    }
    if (!dir)
        throw os_error(ENOENT, "cannot open the root", whole)
            .explained(CGP_E_GONE, "check the path, or create it");
    return dir;
}

void Root::vacate(const Hierarchy &hierarchy, bool all_are_ours) {
    const Subtree &subtree = hierarchy.version().subtree;
    if (!subtree.needs_leaf(hierarchy.controllers) || subtree.is_top(*hierarchy.dir))
        return;
    std::vector<int32_t> pids = lasting_processes(hierarchy, all_are_ours);
    if (pids.empty())
        return;
    std::erase(pids, owner_);
    if (!pids.empty() && !all_are_ours)
        throw Error(
            CGP_E_NOT_DELEGATED,
            fmt::format("cgroup v2 allows no groups in a cgroup that holds other processes, "
                        "here {}",
                        describe_processes(pids)),
            {scope_advice, hierarchy.dir->path()});
    const DirPtr leaf = hierarchy.dir->ensure_child(settings_.leaf);
    moved_caller_ = !all_are_ours;
    if (moved_caller_)
        move(0, *leaf);
    else if (!move_all(*hierarchy.dir, *leaf, hierarchy.version()))
        throw os_error(EBUSY, "cannot clear the unit's cgroup", hierarchy.dir->path());
}

// Once it has no group, its controllers are disabled and the caller returns from the leaf.
void Root::undo_in_unified(const Hierarchy &hierarchy) const {
    std::vector<std::string> children = hierarchy.dir->children();
    if (moved_caller_)
        std::erase(children, settings_.leaf);
    if (!children.empty())
        return;
    if (enabled_ != 0)
        hierarchy.version().subtree.try_disable(*hierarchy.dir, enabled_);
    if (moved_caller_) {
        try_move(0, *hierarchy.dir);
        hierarchy.dir->try_remove(settings_.leaf);
    }
}

// With `all` false, only what a temporary context left for a unit is removed.
void Root::undo(bool all) noexcept try {
    if (settings_.has(CGP_CONTEXT_READ_ONLY))
        return;
    std::vector<const Hierarchy *> temporary;
    for (const Hierarchy &hierarchy : hierarchies_) {
        if (all && (hierarchy.controllers & CGP_CONTROLLER_MEMORY) != 0 &&
            read_xattr(*hierarchy.dir, last_kill_xattr) && !hierarchy.dir->has_children())
            remove_xattr(*hierarchy.dir, last_kill_xattr);
        if (!all && (&hierarchy == unified() ||
                     !(hierarchy.path.ends_with(".scope") || hierarchy.path.ends_with(".service"))))
            continue;
        if (const Origin origin = read_origin(*hierarchy.dir);
            origin.temporary && (origin.for_unit || settings_.has(CGP_CONTEXT_TEMPORARY)))
            temporary.push_back(&hierarchy);
    }
    const bool changed = all && (enabled_ != 0 || moved_caller_ || !made_.empty());
    if (!changed && temporary.empty())
        return;

    // Else another process could make a group between our look and our write, and lose its limits.
    std::optional<Lock> lock;
    std::optional<Lock::Held> held;
    if (!hierarchies_.empty())
        held.emplace(lock.emplace(hierarchies_.back().path, hierarchies_.back().dir->path()),
                     Deadline(settings_.timeout_ms));
    for (const Hierarchy &hierarchy : hierarchies_)
        mark_in_use(*hierarchy.dir, false);
    if (changed && unified() != nullptr)
        undo_in_unified(*unified());
    for (size_t i = all ? made_.size() : 0; i-- > 0;)
        remove_if_unused(made_[i]);
    for (const Hierarchy *hierarchy : temporary)
        remove_temporary(*hierarchy);
} catch (...) { // closing has nobody to report to
}

const Hierarchy *Root::unified() const {
    const bool used =
        !hierarchies_.empty() && hierarchies_.back().mount.controllers == CGP_CONTROLLER_UNIFIED;
    return used ? &hierarchies_.back() : nullptr;
}

uint32_t Root::controllers() const {
    uint32_t all = 0;
    for (const Hierarchy &hierarchy : hierarchies_)
        all |= hierarchy.controllers;
    return all;
}

Error Root::lack_of(uint32_t controller) const {
    const char *name = controller_name(controller);
    if ((wanted_ & controller) == 0)
        return {CGP_E_UNSUPPORTED,
                fmt::format("the context was opened without the {} controller", name),
                "add it to the context's controllers"};
    if (const auto known = lacking_.find(controller); known != lacking_.end())
        return known->second;
    return {CGP_E_UNSUPPORTED, fmt::format("this host does not offer the {} controller", name),
            "mount it, and check /proc/cgroups and cgroup_disable= on the kernel's command line"};
}

} // namespace cgp
