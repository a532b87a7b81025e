#include "group/create.hpp"

#include "base/clock.hpp"
#include "group/accounting.hpp"
#include "group/counters.hpp"
#include "group/limits.hpp"
#include "hierarchy/procs.hpp"
#include "hierarchy/xattr.hpp"
#include "model/controllers.hpp"
#include "model/names.hpp"

#include <fmt/format.h>

#include <cerrno>

namespace cgp {
namespace {

// Even where the kernel would allow processes beside children, it would make the subtree threaded.
void move_processes_to_leaf(const Dir &dir, const Version &version) {
    if (!version.core.pids(dir).empty() && !move_all(dir, *dir.ensure_child(process_leaf), version))
        throw os_error(EBUSY, "cannot move a group's processes to a leaf", dir.path());
}

// Directories that are removed again unless the creation gets to its end.
class NewDirectories {
public:
    NewDirectories(std::string name, size_t most) : name_(std::move(name)) {
        parents_.reserve(most);
        made_.reserve(most);
    }
    ~NewDirectories() {
        for (const DirPtr &parent : parents_)
            parent->try_remove(name_);
    }
    NewDirectories(const NewDirectories &) = delete;
    NewDirectories &operator=(const NewDirectories &) = delete;

    bool make_in(const Hierarchy *hierarchy, const DirPtr &parent) {
        DirPtr dir = parent->make(name_);
        if (!dir)
            return false;
        parents_.push_back(parent);
        made_.emplace_back(hierarchy, std::move(dir));
        return true;
    }
    Group::Opened take_opened() { return std::move(made_); }
    void keep() { parents_.clear(); }

private:
    std::string name_;
    std::vector<DirPtr> parents_;
    Group::Opened made_;
};

} // namespace

void enable_for_children(Group &group, uint32_t controllers, uint32_t required) {
    const Group::Cgroup *cgroup = group.cgroup(CGP_CONTROLLER_UNIFIED);
    if (cgroup == nullptr)
        return;
    controllers &= cgroup->hierarchy->controllers & ~built_in_controllers;
    // Another context that closes may disable them in a root without groups.
    if ((controllers & ~group.enabled) == 0 && (controllers == 0 || !group.is_root()))
        return;
    const auto held = group.context().locked();
    const DirPtr dir = group.dir(*cgroup);
    const Subtree &subtree = cgroup->version().subtree;
    // Enabling memory fails if the cgroup has processes, so the usual case need not list them.
    if (!group.is_root() && (controllers & CGP_CONTROLLER_MEMORY) != 0 &&
        subtree.try_enable(*dir, controllers)) {
        group.enabled |= controllers;
        return;
    }
    group.enabled =
        subtree.enabled(*dir, group.is_root() ? &group.context().kept_files() : nullptr);
    uint32_t missing = controllers & ~group.enabled;
    if (missing == 0)
        return;
    if (!group.is_root()) {
        if ((missing & ~subtree.available(*dir)) != 0)
            enable_for_children(*group.parent(), missing, required);
        move_processes_to_leaf(*dir, cgroup->version());
    }
    missing = subtree.enable(*dir, missing, required);
    group.enabled |= missing;
    if (group.is_root())
        group.context().root().record_enabled(missing);
}

GroupPtr create(Group &parent, const std::string &name, const CreateOptions &options) {
    Context &context = parent.context();
    context.check_writable();
    check_group_name(name);
    const std::string path = clean_path(join(parent.name(), name));
    const uint32_t limited = options.limits != nullptr ? options.limits->controllers() : 0;
    const uint32_t controllers =
        (options.controllers != 0 ? options.controllers : parent.controllers()) | limited |
        (options.devices != nullptr ? uint32_t{CGP_CONTROLLER_DEVICES} : 0);
    const auto exists = [&](const Dir &dir) {
        return os_error(EEXIST, fmt::format("cannot create the group {}", quote(name)), dir.path());
    };

    // Held to the end, so that nobody who shares the group finds it without its limits.
    const auto held = context.locked();
    enable_for_children(parent, controllers, 0);
    NewDirectories made(name, parent.cgroups().size());
    uint32_t fresh = 0; // the controllers in whose hierarchies the directory is new
    bool all_fresh = true;
    for (const Group::Cgroup &cgroup : parent.cgroups()) {
        const DirPtr dir = parent.dir(cgroup);
        const uint32_t here = cgroup.hierarchy->controllers;
        const bool wanted =
            (here & (controllers | CGP_CONTROLLER_SYSTEMD | CGP_CONTROLLER_UNIFIED)) != 0;
        if (wanted && made.make_in(cgroup.hierarchy, dir))
            fresh |= here;
        else if (wanted || dir->has(name.c_str()))
            all_fresh = false;
        if (!all_fresh && !options.shared)
            throw exists(*dir);
    }
    GroupPtr group = Group::find(parent.shared_context(), path, controllers, made.take_opened());
    if (!group) {
        parent.check_exists();
        throw Error(CGP_E_UNSUPPORTED, "the parent has none of the controllers asked for",
                    "ask for one that it has");
    }
    for (const Group::Cgroup &cgroup : group->cgroups()) {
        const uint32_t here = cgroup.hierarchy->controllers;
        cgroup.version().prepare(*group->dir(cgroup), here, (fresh & here) != 0);
    }
    // Without this attribute a sweep goes by the directory's time.
    if ((fresh & group->main_cgroup().hierarchy->controllers) != 0)
        write_xattr_numbers(*group->dir(group->main_cgroup()), started_xattr, {boot_clock_usec()});
    if ((fresh & CGP_CONTROLLER_MEMORY) != 0)
        follow_memory(*group);
    record_baselines(parent, *group, fresh);
    group->available = parent.enabled.load();

    if (options.limits != nullptr)
        set_limits(*group, *options.limits, options.apply_flags, all_fresh);
    if (options.devices != nullptr)
        set_devices(*group, *options.devices, all_fresh);
    made.keep();
    return group;
}

} // namespace cgp
