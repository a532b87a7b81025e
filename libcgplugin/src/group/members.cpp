#include "group/members.hpp"

#include "hierarchy/procs.hpp"
#include "host/process.hpp"
#include "model/names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <unistd.h>

namespace cgp {
namespace {

bool is_in(const Group &group, const Group::Cgroup &cgroup, std::string_view cgroups) {
    return within(membership(cgroups, cgroup.hierarchy->mount).value_or(""), group.path(cgroup));
}

std::string cgroups_of(int32_t pid) {
    auto text = pid > 0 ? read_cgroups(pid) : std::nullopt;
    if (!text)
        throw os_error(pid > 0 ? ESRCH : EINVAL, fmt::format("cannot find the process {}", pid));
    return std::move(*text);
}

} // namespace

std::vector<int32_t> pids_of(const Group &group, uint32_t flags) {
    std::vector<int32_t> pids;
    const auto ask = [&](const Group::Cgroup &cgroup) {
        const auto collect = [&](const Dir &dir, const std::string & /*path*/) {
            const std::vector<int32_t> here = cgroup.version().core.pids(dir);
            pids.insert(pids.end(), here.begin(), here.end());
        };
        const DirPtr dir = group.try_dir(cgroup);
        if (dir && (flags & CGP_PIDS_DIRECT) == 0) {
            dir->walk(collect);
        } else if (dir) {
            collect(*dir, "");
            if (const DirPtr leaf = dir->find(process_leaf))
                collect(*leaf, "");
        }
    };
    // Schedulers track a job's processes there.
    const Group::Cgroup *freezer = group.cgroup(CGP_CONTROLLER_FREEZER);
    if (freezer != nullptr)
        ask(*freezer);
    for (const Group::Cgroup &cgroup : group.cgroups())
        if (&cgroup != freezer && (pids.empty() || (flags & CGP_PIDS_ONE_HIERARCHY) == 0))
            ask(cgroup);
    if (pids.empty())
        group.check_exists();
    std::erase(pids, 0);
    std::sort(pids.begin(), pids.end());
    pids.erase(std::unique(pids.begin(), pids.end()), pids.end());
    return pids;
}

std::vector<int32_t> others_in(const Group &group) {
    std::vector<int32_t> pids = pids_of(group);
    std::erase(pids, ::getpid());
    return pids;
}

bool populated(const Group &group) {
    bool answered = false;
    // From the end, where the unified hierarchy answers in one read.
    for (size_t i = group.cgroups().size(); i-- > 0;) {
        const Group::Cgroup &cgroup = group.cgroups()[i];
        const DirPtr dir = group.try_dir(cgroup);
        if (!dir)
            continue;
        const auto state = cgroup.version().core.state(*dir);
        if (state ? state->populated : find_process(*dir, cgroup.version()).has_value())
            return true;
        answered = answered || state;
    }
    if (!answered)
        group.check_exists();
    return false;
}

bool contains(const Group &group, int32_t pid) {
    const std::string cgroups = cgroups_of(pid);
    group.check_exists();
    return std::all_of(group.cgroups().begin(), group.cgroups().end(),
                       [&](const Group::Cgroup &cgroup) { return is_in(group, cgroup, cgroups); });
}

bool holds_caller(const Group &group, uint32_t controllers) {
    const std::string cgroups = own_cgroups();
    return std::any_of(group.cgroups().begin(), group.cgroups().end(),
                       [&](const Group::Cgroup &cgroup) {
                           return (cgroup.hierarchy->controllers & controllers) != 0 &&
                                  is_in(group, cgroup, cgroups);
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
    for (const Hierarchy &hierarchy : context->hierarchies()) {
        const std::string_view path = membership(cgroups, hierarchy.mount).value_or("");
        if (!within(path, hierarchy.path))
            continue;
        std::string_view name = below(path, hierarchy.path);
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
                    {"check the pid and the root", context->hierarchies().back().dir->path()});
    return group;
}

} // namespace cgp
