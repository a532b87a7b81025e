#include "core/group.hpp"

#include "model/controllers.hpp"
#include "model/names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <set>

namespace cgp {

Group::Group(ContextPtr context, std::string name, uint32_t controllers)
    : context_(std::move(context)), name_(std::move(name)), controllers_(controllers) {
    parts_.reserve(context_->trees().size());
}

Group::~Group() {
    const auto dirs = std::count_if(parts_.begin(), parts_.end(),
                                    [&](const Part &part) { return part.kept && !is_root(); });
    context_->release_descriptors(dirs + cache.files.size());
}

GroupPtr Group::find(const ContextPtr &context, std::string name, uint32_t controllers) {
    auto group = std::make_shared<Group>(context, std::move(name), controllers);
    for (const Tree &tree : context->trees()) {
        if (group->is_root()) {
            group->parts_.push_back({&tree, 0, tree.dir});
        } else if (DirPtr dir = tree.dir->find(group->name_)) {
            // Half of the budget is left for the files of samples.
            const bool keep = context->keep_descriptor(2);
            group->parts_.push_back({&tree, keep ? 0 : dir->inode(), keep ? dir : nullptr});
        }
    }
    return group->parts_.empty() ? nullptr : group;
}

GroupPtr Group::root(const ContextPtr &context) {
    return find(context, "", context->root().controllers());
}

const Group::Part *Group::part(uint32_t controller) const {
    for (const Part &each : parts_)
        if ((each.tree->controllers & controller) != 0)
            return &each;
    return nullptr;
}

const Group::Part &Group::need(uint32_t controller) const {
    if (controller_name(controller) == nullptr)
        throw invalid("the controller", std::to_string(controller), "is not known",
                      "pass one CGP_CONTROLLER_* constant");
    if (const Part *found = part(controller))
        return *found;
    if ((context_->root().controllers() & controller) == 0)
        throw context_->root().lack_of(controller);
    throw Error(CGP_E_UNSUPPORTED,
                fmt::format("the group {} was made without the {} controller", quote(name_),
                            controller_name(controller)),
                "add it to the controllers of the group and of its ancestors");
}

const Group::Part &Group::main_part() const {
    const Part *memory = part(CGP_CONTROLLER_MEMORY);
    return memory != nullptr ? *memory : parts_.back();
}

std::string Group::cgroup_path(const Tree &tree) const {
    return join(tree.path, name_);
}

DirPtr Group::try_dir(const Part &part) const {
    if (part.kept)
        return part.kept;
    DirPtr dir = part.tree->dir->find(name_);
    return dir && dir->inode() == part.inode ? dir : nullptr;
}

DirPtr Group::dir(const Part &part) const {
    DirPtr found = try_dir(part);
    if (!found)
        throw gone();
    return found;
}

bool Group::owns_name(const Part &part) const {
    return part.tree->dir->inode_of(name_.c_str()) == (part.kept ? part.kept->inode() : part.inode);
}

bool Group::exists() const {
    return std::any_of(parts_.begin(), parts_.end(), [&](const Part &part) {
        const DirPtr found = try_dir(part);
        return found && found->alive();
    });
}

void Group::check_exists() const {
    if (!exists())
        throw gone();
}

Error Group::gone() const {
    return {CGP_E_GONE, fmt::format("the group {} has been removed", quote(name_)),
            Error::Detail{"close its handle", join(parts_.back().tree->dir->path(), name_)}};
}

GroupPtr Group::parent() const {
    GroupPtr found = find(context_, std::string(parent_of(name_)), context_->root().controllers());
    if (!found)
        throw gone();
    return found;
}

GroupPtr Group::find_child(std::string_view path) const {
    const std::string clean = clean_path(path);
    if (clean.empty() || path.starts_with('/'))
        throw invalid("the group path", path, "does not lead below the parent",
                      "give one such as job_42/step_0");
    GroupPtr child = find(context_, join(name_, clean), controllers_);
    // It was found by name, which may be a successor's.
    return child && (is_root() || exists()) ? child : nullptr;
}

GroupPtr Group::open(std::string_view path) const {
    GroupPtr child = find_child(path);
    if (!child)
        throw os_error(ENOENT, fmt::format("cannot open the group {}", quote(path)),
                       join(parts_.back().tree->dir->path(), name_));
    return child;
}

std::vector<std::string> Group::children() const {
    std::set<std::string> names;
    for (const Part &each : parts_)
        if (const DirPtr found = try_dir(each))
            for (std::string &child : found->children())
                names.insert(std::move(child));
    names.erase(process_leaf);
    if (names.empty())
        check_exists();
    return {names.begin(), names.end()};
}

} // namespace cgp
