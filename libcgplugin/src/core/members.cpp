#include "core/members.hpp"

#include "model/names.hpp"
#include "sys/process.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

namespace cgp {
namespace {

bool is_in(const Group &group, const Group::Part &part, std::string_view cgroups) {
    return within(membership(cgroups, part.tree->mount).value_or(""),
                  group.cgroup_path(*part.tree));
}

std::string cgroups_of(int32_t pid) {
    auto text = pid > 0 ? read_cgroups(pid) : std::nullopt;
    if (!text)
        throw os_error(pid > 0 ? ESRCH : EINVAL, fmt::format("cannot find the process {}", pid));
    return std::move(*text);
}

} // namespace

std::vector<int32_t> pids_of(const Group &group, bool recursive) {
    std::vector<int32_t> pids;
    const auto collect = [&](const Dir &dir, const std::string & /*path*/) {
        const std::vector<int32_t> here = pids_in(dir);
        pids.insert(pids.end(), here.begin(), here.end());
    };
    for (const Group::Part &part : group.parts()) {
        const DirPtr dir = group.try_dir(part);
        if (dir && recursive) {
            dir->walk(collect);
        } else if (dir) {
            collect(*dir, "");
            if (const DirPtr leaf = part.v2() ? dir->find(process_leaf) : nullptr)
                collect(*leaf, "");
        }
    }
    if (pids.empty())
        group.check_exists();
    std::erase(pids, 0);
    std::sort(pids.begin(), pids.end());
    pids.erase(std::unique(pids.begin(), pids.end()), pids.end());
    return pids;
}

bool populated(const Group &group) {
    bool answered = false;
    // From the end, where the v2 tree answers in one read.
    for (size_t i = group.parts().size(); i-- > 0;) {
        const Group::Part &part = group.parts()[i];
        const DirPtr dir = group.try_dir(part);
        if (!dir)
            continue;
        const auto flag = part.v2() ? dir->read_field("cgroup.events", "populated") : std::nullopt;
        bool found = flag == 1U;
        if (!flag)
            dir->walk([&](const Dir &each, const std::string &) {
                found = found || !pids_in(each).empty();
            });
        if (found)
            return true;
        answered = answered || flag;
    }
    if (!answered)
        group.check_exists();
    return false;
}

bool contains(const Group &group, int32_t pid) {
    const std::string cgroups = cgroups_of(pid);
    group.check_exists();
    return std::all_of(group.parts().begin(), group.parts().end(),
                       [&](const Group::Part &part) { return is_in(group, part, cgroups); });
}

bool holds_caller(const Group &group, uint32_t controllers) {
    const std::string cgroups = own_cgroups();
    return std::any_of(group.parts().begin(), group.parts().end(), [&](const Group::Part &part) {
        return (part.tree->controllers & controllers) != 0 && is_in(group, part, cgroups);
    });
}

void check_caller_outside(const Group &group, uint32_t controllers) {
    if (holds_caller(group, controllers))
        throw Error(CGP_E_BUSY, fmt::format("the caller is in the group {}", quote(group.name())),
                    "move it to another group first");
}

GroupPtr group_of(const ContextPtr &context, int32_t pid) {
    const std::string cgroups = cgroups_of(pid);
    std::string_view deepest;
    for (const Tree &tree : context->trees()) {
        const std::string_view path = membership(cgroups, tree.mount).value_or("");
        if (!within(path, tree.path))
            continue;
        std::string_view name = below(path, tree.path);
        if (last_of(name) == process_leaf)
            name = parent_of(name);
        if (std::make_pair(std::count(name.begin(), name.end(), '/'), name.size()) >
            std::make_pair(std::count(deepest.begin(), deepest.end(), '/'), deepest.size()))
            deepest = name;
    }
    GroupPtr group =
        deepest.empty() ? nullptr
                        : Group::find(context, std::string(deepest), context->root().controllers());
    if (!group)
        throw Error(CGP_E_GONE, fmt::format("the process {} is in no group below the root", pid),
                    {"check the pid and the root", context->trees().back().dir->path()});
    return group;
}

} // namespace cgp
