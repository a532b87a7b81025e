#include "node/ledger_groups.hpp"

#include "group/limits.hpp"
#include "group/members.hpp"
#include "hierarchy/xattr.hpp"
#include "node/ledger_format.hpp"

#include <algorithm>
#include <cerrno>

namespace cgp {
namespace {

constexpr const char *placement_xattr = "placement";

IdSet ids_of(const Limits &limits, uint32_t key) {
    const Limits::Entry *entry = limits.find(key);
    return entry != nullptr ? IdSet::parse(entry->list) : IdSet();
}

std::vector<DeviceRule> single_devices(const Group &group) {
    const Group::Cgroup *cgroup = group.cgroup(CGP_CONTROLLER_DEVICES);
    if (cgroup == nullptr)
        return {};
    auto rules = cgroup->version().devices.allowed(*group.dir(*cgroup));
    std::erase_if(rules, [](const DeviceRule &rule) {
        return rule.major == DeviceRule::any || rule.minor == DeviceRule::any;
    });
    return rules;
}

// For a group that another program made, such as a hook that we have replaced under running jobs.
Holder holder_from_limits(const Group &parent, const Group &group) {
    const Limits own = read_limits(group, false);
    Holder holder{
        .placement = {.cpus = ids_of(own, CGP_LIMIT_CPUS), .mems = ids_of(own, CGP_LIMIT_MEMS)},
        .devices = single_devices(group)};
    Placement &placement = holder.placement;
    // A group without a limit may have a copy of its parent's list.
    placement.shared = placement.cpus.empty() ||
                       placement.cpus.includes(ids_of(read_limits(parent, true), CGP_LIMIT_CPUS));
    const uint64_t memory = own.get(CGP_LIMIT_MEMORY_MAX_BYTES).value_or(CGP_UNLIMITED);
    if (memory != CGP_UNLIMITED && memory != 0 && placement.mems.size() == 1)
        placement.memory[*placement.mems.begin()] = memory;
    return holder;
}

std::optional<Holder> holder_from_xattr(const Group &group) {
    const auto text = find_xattr(group, placement_xattr);
    try {
        return text ? std::optional(holder_of(json::parse(*text, placement_xattr))) : std::nullopt;
    } catch (const Error &) {
        return std::nullopt;
    }
}

// Nothing if the group goes away meanwhile.
std::optional<Holder> adopt(const Group &parent, const std::string &name) {
    try {
        const GroupPtr group = parent.open(name);
        auto holder = holder_from_xattr(*group);
        if (!holder)
            holder = holder_from_limits(parent, *group);
        holder->bound = true;
        return holder;
    } catch (const Error &error) {
        if (!error.gone())
            throw;
        return std::nullopt;
    }
}

} // namespace

std::vector<std::string> job_groups(const Group &parent) {
    std::vector<std::string> names = parent.children();
    if (parent.is_root())
        std::erase(names, parent.context().settings().leaf);
    return names;
}

std::optional<std::string> find_xattr(const Group &group, std::string_view name) {
    for (const Group::Cgroup &cgroup : group.cgroups())
        if (const DirPtr dir = group.try_dir(cgroup))
            if (auto text = read_xattr(*dir, name))
                return text;
    return std::nullopt;
}

void reconcile(const Group &parent, Holders &holders) {
    const std::vector<std::string> names = job_groups(parent);
    std::erase_if(holders, [&](const auto &entry) {
        return entry.second.bound && !std::binary_search(names.begin(), names.end(), entry.first);
    });
    for (const std::string &name : names)
        if (!holders.contains(name))
            if (auto holder = adopt(parent, name))
                holders.emplace(name, std::move(*holder));
    for (auto &[name, holder] : holders)
        if (holder.state == Holder::State::stuck && !is_populated(parent, name))
            holder = {.state = Holder::State::released, .bound = true};
}

bool is_populated(const Group &parent, const std::string &name) {
    try {
        return populated(*parent.open(name));
    } catch (const Error &error) {
        if (!error.gone())
            throw;
        return false;
    }
}

int copy_to_group(const Group &parent, const std::string &name, const Holder &holder) {
    const GroupPtr group = parent.find_child(name);
    const DirPtr dir = group ? group->try_dir(group->main_cgroup()) : nullptr;
    if (!dir)
        return ENOENT;
    parent.context().check_writable();
    return write_xattr(*dir, placement_xattr, record_of(name, holder));
}

} // namespace cgp
