#include "tool/vnodes.hpp"

#include "rules/machine.hpp"
#include "rules/words.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace pbs {
namespace {

constexpr std::array<std::string_view, 8> published{"ncpus",  "mem",   "vmem",  "hpmem",
                                                    "cgswap", "ngpus", "nmics", "vntype"};

std::string value_of(const std::map<std::string, std::string> &values, const std::string &key) {
    const auto found = values.find(key);
    return found == values.end() ? "" : found->second;
}

const ServerVnode *find_vnode(const std::optional<std::vector<ServerVnode>> &vnodes,
                              const std::string &name) {
    if (!vnodes)
        return nullptr;
    const auto found = std::find_if(vnodes->begin(), vnodes->end(),
                                    [&](const ServerVnode &vnode) { return vnode.name == name; });
    return found == vnodes->end() ? nullptr : &*found;
}

// What the configuration leaves to the site stays as the site has it now.
bool is_the_sites(const std::string &resource, const std::string &value, const Config &config) {
    if (resource == "ngpus")
        return config.gpus_ext_managed ||
               ((managed_kinds(config) & CGP_ACCELERATOR_NVIDIA) == 0 && value != "0");
    return resource == "vntype" || (resource == "nmics" && !config.devices && value != "0");
}

void restore_resources(const ServerVnode &vnode, const ServerVnode *before, const Config &config,
                       bool was_enabled, std::vector<std::string> &commands) {
    std::vector<std::string> set;
    std::vector<std::string> unset;
    for (const std::string_view name : published) {
        const std::string resource(name);
        const std::string now = value_of(vnode.available, resource);
        // Set, not unset: what mom remembers of the hook would replace a default.
        const std::string then = before                ? value_of(before->available, resource)
                                 : resource == "ncpus" ? vnode.pcpus
                                                       : "";
        // With nothing to go back to, ours serve until the stock hook publishes its own.
        if (now == then || is_the_sites(resource, now, config) || (!before && was_enabled))
            continue;
        if (then.empty())
            unset.push_back("resources_available." + resource);
        else
            set.push_back(fmt::format("resources_available.{}={}", resource, then));
    }
    if (!set.empty())
        commands.push_back(fmt::format("set node {} {}", vnode.name, join(set, ",")));
    if (!unset.empty())
        commands.push_back(fmt::format("unset node {} {}", vnode.name, join(unset, ",")));
}

// No other hook would bring back a host that ours took offline for a fault.
void restore_state(const ServerVnode &vnode, std::vector<std::string> &commands) {
    const size_t start = vnode.comment.find("Hook pbs_cgroups: [");
    const size_t end = vnode.comment.rfind(']');
    if (start == std::string::npos || end == std::string::npos || end < start)
        return;
    const std::string rest(cgp::trim(std::string(vnode.comment).erase(start, end + 1 - start)));
    const char quote = rest.find('"') == std::string::npos ? '"' : '\'';
    commands.push_back(fmt::format("set node {} state-=offline", vnode.name));
    commands.push_back(
        rest.empty() ? fmt::format("unset node {} comment", vnode.name)
                     : fmt::format("set node {0} comment={1}{2}{1}", vnode.name, quote, rest));
}

// A rollback must work when a bad configuration is the reason for it.
Config config_or_defaults(const ServerVnode &vnode, const std::string &text) try {
    return vnode.config(text);
} catch (const cgp::Error &) {
    return {};
}

} // namespace

Config ServerVnode::config(const std::string &text) const {
    return parse_config(text, "pbs_cgroups.CF", {host(), value_of(available, "vntype")});
}

std::vector<ServerVnode> read_vnodes(const Qmgr &qmgr) {
    std::vector<ServerVnode> vnodes;
    for (const auto &[name, attributes] : qmgr.list("node @default", "Node")) {
        const auto assigned = [&values = attributes](const char *resource) {
            const std::string count =
                value_of(values, std::string("resources_assigned.") + resource);
            return !count.empty() && count != "0";
        };
        ServerVnode vnode{.name = name,
                          .mom = value_of(attributes, "Mom"),
                          .pcpus = value_of(attributes, "pcpus"),
                          .comment = value_of(attributes, "comment"),
                          .has_jobs = attributes.contains("jobs"),
                          .has_accelerator_jobs = assigned("ngpus") || assigned("nmics")};
        for (const std::string_view resource : published)
            if (const auto found = attributes.find(fmt::format("resources_available.{}", resource));
                found != attributes.end())
                vnode.available[std::string(resource)] = found->second;
        vnodes.push_back(std::move(vnode));
    }
    return vnodes;
}

bool made_by_the_hook(const ServerVnode &vnode,
                      const std::optional<std::vector<ServerVnode>> &before, bool was_enabled) {
    // The stock hook makes such vnodes too, so without a list they may be its own.
    return vnode.name != vnode.host() && vnode.available.contains("hpmem") &&
           !find_vnode(before, vnode.name) && (find_vnode(before, vnode.host()) || !was_enabled);
}

std::vector<std::string> commands_to_restore(const std::optional<std::vector<ServerVnode>> &before,
                                             const std::vector<ServerVnode> &now,
                                             const std::string &config, bool was_enabled) {
    std::vector<std::string> commands;
    for (const ServerVnode &vnode : now) {
        if (made_by_the_hook(vnode, before, was_enabled) && !vnode.has_jobs) {
            commands.push_back("delete node " + vnode.name);
            continue;
        }
        // The hook publishes hpmem on every vnode that it touches.
        if (vnode.available.contains("hpmem"))
            restore_resources(vnode, find_vnode(before, vnode.name),
                              config_or_defaults(vnode, config), was_enabled, commands);
        restore_state(vnode, commands);
    }
    return commands;
}

} // namespace pbs
