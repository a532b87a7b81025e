#include "core/root.hpp"

#include "model/controllers.hpp"
#include "model/names.hpp"
#include "sys/child.hpp"
#include "sys/host.hpp"
#include "sys/lock.hpp"
#include "sys/process.hpp"
#include "systemd/systemd.hpp"
#include "v1/v1.hpp"
#include "v2/v2.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <unistd.h>

namespace cgp {
namespace {

constexpr const char *scope_advice = "start in a cgroup of your own (systemd-run --scope -p "
                                     "Delegate=yes COMMAND, with --user if not "
                                     "root), or make an empty cgroup and name it as the root";

void check_usable(const Tree &tree) {
    if (!tree.dir->writable())
        throw os_error(errno, "cannot make groups in the cgroup", tree.dir->path());
    const std::string type =
        tree.v2() ? tree.dir->try_read("cgroup.type").value_or("domain") : "domain";
    if (trim(type) != "domain")
        throw Error(
            CGP_E_UNSUPPORTED,
            fmt::format("the root is part of a threaded subtree: its type is {}",
                        quote(trim(type))),
            {"choose a cgroup of the type domain, which can limit memory", tree.dir->path()});
}

// The tree in which systemd tracks its units, if it is among ours.
const Tree *tracking_tree(const std::vector<Tree> &trees) {
    const auto found = std::find_if(trees.rbegin(), trees.rend(), [](const Tree &tree) {
        return tree.v2() || (tree.controllers & CGP_CONTROLLER_SYSTEMD) != 0;
    });
    return found == trees.rend() ? nullptr : &*found;
}

} // namespace

Root::Root(const Settings &settings)
    : settings_(settings), wanted_(settings.wanted), owner_(::getpid()) {
    std::vector<Mount> mounts = cgroup_mounts();
    hierarchy_ = hierarchy_of(mounts);
    std::erase_if(mounts,
                  [&](const Mount &mount) { return !within(mount.point, settings.mount_point); });
    if (mounts.empty())
        throw Error(CGP_E_UNSUPPORTED,
                    fmt::format("no cgroup file system is mounted below {}", settings.mount_point),
                    "mount one (mount -t cgroup2 none /sys/fs/cgroup)");
    try {
        locate(mounts);
    } catch (...) {
        undo();
        throw;
    }
}

Root::~Root() {
    if (settings_.has(CGP_CONTEXT_TEMPORARY) && owner_ == ::getpid())
        undo();
}

void Root::locate(const std::vector<Mount> &mounts) {
    const bool read_only = settings_.has(CGP_CONTEXT_READ_ONLY);
    if (settings_.root == CGP_ROOT_UNIT)
        return open_unit(mounts, settings_.unit);
    if (settings_.root == CGP_ROOT_AUTO && !read_only && systemd::available()) {
        if (!try_own_cgroup(mounts))
            open_unit(mounts, fmt::format("cgplugin-{}.scope", owner_));
        return;
    }
    const bool named = settings_.root == CGP_ROOT_PATH;
    open_trees(mounts, named ? as_cgroup_path(mounts, settings_.path) : "",
               named && !read_only && settings_.has(CGP_CONTEXT_CREATE));
    if (!read_only)
        vacate(trees_.back(), false);
}

// systemd rewrites the cgroups of a unit that is not delegated at any reload, and limits vanish.
bool Root::try_own_cgroup(const std::vector<Mount> &mounts) {
    const std::string own = own_cgroups();
    if (own.find(fmt::format("/cgplugin-{}.scope", owner_)) != std::string::npos)
        return false;
    // The top of a cgroup namespace belongs to no unit that we could name.
    const auto lines = split(own, "\n");
    const bool at_top = std::all_of(lines.begin(), lines.end(), [&](std::string_view line) {
        return line.ends_with(":/") || line.ends_with(":/" + settings_.leaf);
    });
    // A user without a manager of their own can write only where somebody delegated to them.
    if (!at_top &&
        !systemd::caller_is_delegated(Deadline(settings_.timeout_ms)).value_or(::geteuid() != 0))
        return false;
    try {
        open_trees(mounts, "", false);
        vacate(trees_.back(), false);
        return true;
    } catch (const Error &error) {
        if (at_top || error.code() != CGP_E_NOT_DELEGATED)
            throw;
        return false;
    }
}

void Root::open_unit(const std::vector<Mount> &mounts, const std::string &unit) {
    const bool read_only = settings_.has(CGP_CONTEXT_READ_ONLY);
    const bool scope = unit.ends_with(".scope");
    const bool keeper = !scope || settings_.has(CGP_CONTEXT_KEEPER);
    const Deadline deadline(settings_.timeout_ms);
    Lock lock(unit, mounts.back().point);
    std::optional<Lock::Held> one_starter;
    if (!read_only)
        one_starter.emplace(lock, deadline);

    const systemd::Unit found =
        systemd::ensure_unit({unit, settings_.slice, keeper, read_only}, deadline);
    // Else systemd would take the jobs for part of the caller's unit, and end them with it.
    wanted_ |= CGP_CONTROLLER_SYSTEMD | CGP_CONTROLLER_UNIFIED;
    open_trees(mounts, found.cgroup, !read_only);
    const Tree *tracking = tracking_tree(trees_);
    if (read_only || tracking == nullptr)
        return;
    vacate(*tracking, true);
    if (found.started || !scope)
        return;

    // A scope that runs already may be held up by nothing but its last job.
    const bool in_leaf = tracking->v2() && (tracking->controllers & ~built_into_v2) != 0;
    if (in_leaf)
        tracking->dir->make(settings_.leaf);
    const DirPtr home = tracking->dir->child(in_leaf ? settings_.leaf : "");
    if (!keeper) {
        if (!within(membership(own_cgroups(), tracking->mount).value_or(""), tracking->path))
            home->write("cgroup.procs", "0");
    } else if (pids_in(*home).empty()) {
        Keeper fresh;
        home->write("cgroup.procs", std::to_string(fresh.pid()));
        fresh.release();
    }
}

void Root::open_trees(const std::vector<Mount> &mounts, const std::string &path, bool create) {
    trees_.clear();
    lacking_.clear();
    const std::string own = path.empty() ? own_cgroups() : "";
    const std::string unit_path(
        membership(own, {.controllers = CGP_CONTROLLER_SYSTEMD}).value_or("/"));
    const std::vector<Mount> kinds = hierarchies(mounts);
    for (const Mount &kind : kinds) {
        uint32_t offered = kind.controllers;
        if (kind.v2) {
            const auto top = read_file(join(kind.point, "cgroup.controllers"));
            offered = (built_into_v2 | parse_controllers(top.value_or(""))) & ~controllers();
        }
        if ((offered & wanted_) == 0 && !(kind.v2 && kinds.size() == 1))
            continue;
        try {
            std::string here =
                path.empty() ? std::string(membership(own, kind).value_or("")) : path;
            // We have been here before.
            if (path.empty() && kind.v2 && last_of(here) == settings_.leaf)
                here = std::string(parent_of(here));
            // systemd leaves every process at the top of the trees that it does not manage. There
            // our groups would stand among those of all other software.
            const bool mirror = path.empty() && !kind.v2 && here == "/" && unit_path != "/";
            trees_.push_back(
                open_tree(mounts, kind, mirror ? unit_path : here,
                          create || (mirror && !settings_.has(CGP_CONTEXT_READ_ONLY))));
        } catch (const Error &error) {
            if (!error.gone() && error.code() != CGP_E_NOT_DELEGATED)
                throw;
            for (const uint32_t controller : each_bit(offered))
                lacking_.emplace(controller, error);
        }
    }
    if (trees_.empty())
        throw lack_of(lacking_.empty() ? each_bit(wanted_).front() : lacking_.begin()->first);
    if (const uint32_t missing = settings_.required & ~controllers())
        throw lack_of(each_bit(missing).front());
}

Tree Root::open_tree(const std::vector<Mount> &mounts, const Mount &kind, std::string path,
                     bool create) {
    const Mount &mount = mount_showing(mounts, kind, path);
    Tree tree{mount, mount.controllers, std::move(path)};
    tree.dir = make_path(mount, below(tree.path, mount.root), create);
    if (!settings_.has(CGP_CONTEXT_READ_ONLY))
        check_usable(tree);
    if (!tree.v2())
        return tree;
    const uint32_t available = v2::available_controllers(*tree.dir);
    tree.controllers = (built_into_v2 & ~controllers()) | (available & wanted_);
    uint32_t withheld = wanted_ & ~available & ~built_into_v2;
    if (withheld != 0)
        withheld &=
            parse_controllers(read_file(join(mount.point, "cgroup.controllers")).value_or(""));
    for (const uint32_t controller : each_bit(withheld))
        lacking_.emplace(
            controller,
            Error(CGP_E_NOT_DELEGATED,
                  fmt::format("the {} controller is not delegated to the root",
                              controller_name(controller)),
                  {"add it to cgroup.subtree_control of each cgroup above, or to Delegate= of the "
                   "unit (for a user: user@.service)",
                   tree.dir->path()}));
    return tree;
}

DirPtr Root::make_path(const Mount &mount, std::string_view relative, bool create) {
    const std::string whole = join(mount.point, relative);
    const bool enable = mount.v2 && settings_.has(CGP_CONTEXT_ENABLE_ANCESTORS) &&
                        !settings_.has(CGP_CONTEXT_READ_ONLY);
    // A v1 cpuset whose maker died may lack its lists.
    const bool repair = create && (mount.controllers & CGP_CONTROLLER_CPUSET) != 0;
    if (DirPtr dir = enable || repair ? nullptr : Dir::open(whole))
        return dir;

    DirPtr dir = Dir::open(mount.point);
    bool ours = false;
    for (const auto piece : split(relative, "/")) {
        const std::string name(piece);
        if (!dir)
            break;
        if (mount.v2 && (enable || ours))
            v2::enable_controllers(
                *dir, wanted_ & v2::available_controllers(*dir) & ~v2::enabled_controllers(*dir),
                settings_.required);
        ours = create && !dir->has(name.c_str()) && dir->make(name);
        if (ours)
            made_.push_back(join(dir->path(), name));
        dir = dir->find(name);
        if (dir && create && !mount.v2)
            v1::prepare(*dir, mount.controllers, ours);
    }
    if (!dir)
        throw os_error(ENOENT, "cannot open the root", whole)
            .explained(CGP_E_GONE, "check the path, or create it");
    return dir;
}

void Root::vacate(const Tree &tree, bool all_are_ours) {
    if (!tree.v2() || (tree.controllers & ~built_into_v2) == 0 || v2::is_top(*tree.dir))
        return;
    std::vector<int32_t> pids = pids_in(*tree.dir);
    if (pids.empty())
        return;
    std::erase(pids, owner_);
    if (!pids.empty() && !all_are_ours)
        throw Error(
            CGP_E_NOT_DELEGATED,
            fmt::format("cgroup v2 allows no groups in a cgroup that holds other processes, "
                        "here {}",
                        describe_processes(pids)),
            {scope_advice, tree.dir->path()});
    tree.dir->make(settings_.leaf);
    const DirPtr leaf = tree.dir->child(settings_.leaf);
    moved_caller_ = !all_are_ours;
    if (moved_caller_)
        leaf->write("cgroup.procs", "0");
    else if (!move_all(*tree.dir, *leaf))
        throw os_error(EBUSY, "cannot clear the unit's cgroup", tree.dir->path());
}

void Root::undo() noexcept try {
    // Else another process could make a group between our look and our write, and lose its limits.
    std::optional<Lock> lock;
    std::optional<Lock::Held> held;
    if (!trees_.empty() && (enabled_ != 0 || moved_caller_ || !made_.empty()))
        held.emplace(lock.emplace(trees_.back().path, trees_.back().dir->path()),
                     Deadline(settings_.timeout_ms));
    if (!trees_.empty() && trees_.back().v2()) {
        const Dir &dir = *trees_.back().dir;
        std::vector<std::string> children = dir.children();
        if (moved_caller_)
            std::erase(children, settings_.leaf);
        if (children.empty() && enabled_ != 0)
            dir.try_write("cgroup.subtree_control", controller_list(enabled_, "-"));
        if (children.empty() && moved_caller_) {
            dir.try_write("cgroup.procs", "0");
            dir.try_remove(settings_.leaf);
        }
    }
    // The kernel refuses for one that is in use.
    for (size_t i = made_.size(); i-- > 0;)
        ::rmdir(made_[i].c_str());
} catch (...) { // NOLINT(bugprone-empty-catch): closing has nobody to report to
}

uint32_t Root::controllers() const {
    uint32_t all = 0;
    for (const Tree &tree : trees_)
        all |= tree.controllers;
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
