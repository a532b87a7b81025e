#include "group/group.hpp"

#include "model/controllers.hpp"
#include "model/names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <utility>

namespace cgp {

Group::Group(ContextPtr context, std::string name, uint32_t controllers)
    : context_(std::move(context)), name_(std::move(name)), controllers_(controllers) {
    cgroups_.reserve(context_->hierarchies().size());
}

Group::~Group() {
    const auto dirs = std::count_if(cgroups_.begin(), cgroups_.end(), [&](const Cgroup &cgroup) {
        return cgroup.kept && !is_root();
    });
    context_->budget().release(dirs + cache.files.size());
}

GroupPtr Group::find(const ContextPtr &context, std::string name, uint32_t controllers,
                     const Opened &opened) {
    auto group = std::make_shared<Group>(context, std::move(name), controllers);
    for (const Hierarchy &hierarchy : context->hierarchies()) {
        const auto given = std::ranges::find(opened, &hierarchy, &Opened::value_type::first);
        if (group->is_root()) {
            group->cgroups_.push_back({&hierarchy, 0, hierarchy.dir});
        } else if (DirPtr dir =
                       given != opened.end() ? given->second : hierarchy.dir->find(group->name_)) {
            // Half of the budget is left for the files of samples.
            const bool keep = context->budget().claim(2);
            group->cgroups_.push_back({&hierarchy, keep ? 0 : dir->inode(), keep ? dir : nullptr});
        }
    }
    return group->cgroups_.empty() ? nullptr : group;
}

GroupPtr Group::root(const ContextPtr &context) {
    GroupPtr root = find(context, "", context->root().controllers());
    if (context->settings().has(CGP_CONTEXT_READ_ONLY))
        root->inherited = std::make_shared<Inherited>();
    return root;
}

const Group::Cgroup *Group::cgroup(uint32_t controller) const {
    for (const Cgroup &each : cgroups_)
        if ((each.hierarchy->controllers & controller) != 0)
            return &each;
    return nullptr;
}

const Group::Cgroup &Group::need(uint32_t controller) const {
    if (controller_name(controller) == nullptr)
        throw invalid("the controller", std::to_string(controller), "is not known",
                      "pass one CGP_CONTROLLER_* constant");
    if (const Cgroup *found = cgroup(controller))
        return *found;
    if ((context_->root().controllers() & controller) == 0)
        throw context_->root().lack_of(controller);
    throw Error(CGP_E_UNSUPPORTED,
                fmt::format("the group {} was made without the {} controller", quote(name_),
                            controller_name(controller)),
                "add it to the controllers of the group and of its ancestors");
}

const Group::Cgroup &Group::main_cgroup() const {
    const Cgroup *memory = cgroup(CGP_CONTROLLER_MEMORY);
    return memory != nullptr ? *memory : cgroups_.back();
}

std::string Group::path(const Cgroup &cgroup) const {
    return join(cgroup.hierarchy->path, name_);
}

void Group::check_may_be(const char *participle) const {
    context_->check_writable();
    if (is_root())
        throw Error(CGP_E_INVALID, fmt::format("the root cannot be {}", participle),
                    "name a group below it");
}

DirPtr Group::try_dir(const Cgroup &cgroup) const {
    if (cgroup.kept)
        return cgroup.kept;
    DirPtr dir = cgroup.hierarchy->dir->find(name_);
    return dir && dir->inode() == cgroup.inode ? dir : nullptr;
}

DirPtr Group::dir(const Cgroup &cgroup) const {
    DirPtr found = try_dir(cgroup);
    if (!found)
        throw gone();
    return found;
}

bool Group::owns_name(const Cgroup &cgroup) const {
    return cgroup.hierarchy->dir->inode_of(name_.c_str()) == inode(cgroup);
}

bool Group::exists() const {
    return std::any_of(cgroups_.begin(), cgroups_.end(), [&](const Cgroup &cgroup) {
        const DirPtr found = try_dir(cgroup);
        return found && found->alive();
    });
}

void Group::check_exists() const {
    if (!exists())
        throw gone();
}

Error Group::gone() const {
    return {CGP_E_GONE, fmt::format("the group {} has been removed", quote(name_)),
            Error::Detail{"close its handle", join(cgroups_.back().hierarchy->dir->path(), name_)}};
}

GroupPtr Group::parent() const {
    GroupPtr found = find(context_, std::string(parent_of(name_)), context_->root().controllers());
    if (!found)
        throw gone();
    return found;
}

void Group::each_ancestor(
    const Cgroup &cgroup,
    const std::function<void(const Dir &, const std::string &)> &visit) const {
    const Hierarchy &hierarchy = *cgroup.hierarchy;
    DirPtr found = hierarchy.dir;
    for (std::string above = path(cgroup); above != hierarchy.mount.root;) {
        above = std::string(parent_of(above));
        found = within(above, hierarchy.path)
                    ? hierarchy.dir->find(std::string(below(above, hierarchy.path)))
                    : found->find("..");
        if (!found)
            throw gone();
        visit(*found, above);
    }
}

GroupPtr Group::find_child(std::string_view path) const {
    const std::string clean = clean_path(path);
    if (clean.empty() || path.starts_with('/'))
        throw invalid("the group path", path, "does not lead below the parent",
                      "give one such as job_42/step_0");
    Opened opened;
    opened.reserve(cgroups_.size());
    for (const Cgroup &each : cgroups_)
        if (DirPtr dir = each.kept && !is_root() ? each.kept->find(clean) : nullptr)
            opened.emplace_back(each.hierarchy, std::move(dir));
    GroupPtr child = find(context_, join(name_, clean), controllers_, opened);
    if (!child)
        return nullptr;
    child->inherited = inherited;
    // What was found by name may be a successor's.
    return is_root() || child->cgroups_.size() == opened.size() || exists() ? child : nullptr;
}

GroupPtr Group::open(std::string_view path) const {
    GroupPtr child = find_child(path);
    if (!child)
        throw os_error(ENOENT, fmt::format("cannot open the group {}", quote(path)),
                       join(cgroups_.back().hierarchy->dir->path(), name_));
    return child;
}

std::vector<std::string> Group::children() const {
    std::vector<std::string> names;
    for (const Cgroup &each : cgroups_) {
        const DirPtr found = try_dir(each);
        // Both lists are sorted, and mostly the same.
        if (const auto more = found ? found->children() : names; more != names)
            std::ranges::set_union(std::exchange(names, {}), more, std::back_inserter(names));
    }
    std::erase(names, process_leaf);
    if (names.empty())
        check_exists();
    return names;
}

} // namespace cgp
