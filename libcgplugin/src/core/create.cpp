#include "core/lifecycle.hpp"

#include "core/evidence.hpp"
#include "core/limiting.hpp"
#include "model/controllers.hpp"
#include "model/names.hpp"
#include "sys/clock.hpp"
#include "sys/notes.hpp"
#include "sys/process.hpp"
#include "v1/v1.hpp"
#include "v2/v2.hpp"

#include <fmt/core.h>

#include <cerrno>

namespace cgp {
namespace {

// Even where the kernel would allow processes beside children, it would make the subtree threaded.
void move_processes_to_leaf(const Dir &dir) {
    if (pids_in(dir).empty())
        return;
    dir.make(process_leaf);
    if (!move_all(dir, *dir.child(process_leaf)))
        throw os_error(EBUSY, "cannot move a group's processes to a leaf", dir.path());
}

// Directories that are removed again unless the creation gets to its end.
class Made {
public:
    Made(std::string name, size_t most) : name_(std::move(name)) { parents_.reserve(most); }
    ~Made() {
        for (const DirPtr &parent : parents_)
            parent->try_remove(name_);
    }
    Made(const Made &) = delete;
    Made &operator=(const Made &) = delete;

    bool make_in(const DirPtr &parent) {
        if (!parent->make(name_))
            return false;
        parents_.push_back(parent);
        return true;
    }
    void keep() { parents_.clear(); }

private:
    std::string name_;
    std::vector<DirPtr> parents_;
};

} // namespace

void enable_for_children(Group &group, uint32_t controllers, uint32_t required) {
    const Group::Part *part = group.part(CGP_CONTROLLER_UNIFIED);
    if (part == nullptr)
        return;
    controllers &= part->tree->controllers & ~built_into_v2;
    // Another context that closes may disable them in a root without groups.
    if ((controllers & ~group.enabled) == 0 && (controllers == 0 || !group.is_root()))
        return;
    const auto held = group.context().locked();
    const DirPtr dir = group.dir(*part);
    // The usual case needs no look: with memory among them, the kernel refuses if processes are
    // there.
    if (!group.is_root() && (controllers & CGP_CONTROLLER_MEMORY) != 0 &&
        dir->try_write("cgroup.subtree_control", controller_list(controllers, "+")) == 0) {
        group.enabled |= controllers;
        return;
    }
    group.enabled = group.is_root() ? parse_controllers(group.context().read_often(
                                          join(dir->path(), "cgroup.subtree_control")))
                                    : v2::enabled_controllers(*dir);
    uint32_t missing = controllers & ~group.enabled;
    if (missing == 0)
        return;
    if (!group.is_root()) {
        if ((missing & ~v2::available_controllers(*dir)) != 0)
            enable_for_children(*group.parent(), missing, required);
        move_processes_to_leaf(*dir);
    }
    missing = v2::enable_controllers(*dir, missing, required);
    group.enabled |= missing;
    if (group.is_root())
        group.context().root().note_enabled(missing);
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
    Made made(name, parent.parts().size());
    uint32_t fresh = 0; // the controllers in whose trees the directory is new
    bool all_fresh = true;
    for (const Group::Part &part : parent.parts()) {
        const DirPtr dir = parent.dir(part);
        const uint32_t here = part.tree->controllers;
        const bool wanted = part.v2() || (here & (controllers | CGP_CONTROLLER_SYSTEMD)) != 0;
        if (wanted && made.make_in(dir))
            fresh |= here;
        else if (wanted || dir->has(name.c_str()))
            all_fresh = false;
        if (!all_fresh && !options.shared)
            throw exists(*dir);
    }
    GroupPtr group = Group::find(parent.shared_context(), path, controllers);
    if (!group) {
        parent.check_exists();
        throw Error(CGP_E_UNSUPPORTED, "the parent has none of the controllers asked for",
                    "ask for one that it has");
    }
    for (const Group::Part &part : group->parts())
        if (!part.v2())
            v1::prepare(*group->dir(part), part.tree->controllers,
                        (fresh & part.tree->controllers) != 0);
    // Without this note a sweep goes by the directory's time.
    if ((fresh & group->main_part().tree->controllers) != 0)
        write_numbers_note(*group->dir(group->main_part()), started_note, {boot_clock_usec()});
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
