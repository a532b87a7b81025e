#include "model/mounts.hpp"

#include "base/text.hpp"
#include "model/controllers.hpp"
#include "model/error.hpp"
#include "model/names.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cgp {
namespace {

// The kernel writes blanks and backslashes in paths as \ooo.
std::string unescape(std::string_view text) {
    std::string result;
    for (size_t i = 0; i < text.size(); ++i) {
        const std::string_view code = text.substr(i + 1, 3);
        if (text[i] == '\\' && code.size() == 3 &&
            code.find_first_not_of("01234567") == std::string_view::npos) {
            result += static_cast<char>((code[0] - '0') * 64 + (code[1] - '0') * 8 + code[2] - '0');
            i += 3;
        } else {
            result += text[i];
        }
    }
    return result;
}

} // namespace

std::string Mount::directory_of(std::string_view cgroup) const {
    return join(point, below(cgroup, root));
}

std::vector<Mount> parse_mounts(std::string_view mountinfo) {
    std::vector<Mount> mounts;
    for (const auto line : split(mountinfo, "\n")) {
        const size_t dash = line.find(" - ");
        if (dash == std::string_view::npos)
            continue;
        const auto place = split(line.substr(0, dash), " ");
        const auto kind = split(line.substr(dash + 3), " ");
        if (place.size() < 5 || kind.size() < 2)
            continue;
        Mount mount{.v2 = kind[0] == "cgroup2", .point = unescape(place[4])};
        // A later mount hides an earlier one at the same point.
        std::erase_if(mounts, [&](const Mount &earlier) { return earlier.point == mount.point; });
        if (!mount.v2 && kind[0] != "cgroup")
            continue;
        mount.root = unescape(place[3]);
        const std::string_view options = kind.back();
        mount.controllers =
            mount.v2 ? uint32_t{CGP_CONTROLLER_UNIFIED} : parse_controllers(options);
        const auto has = [&](const char *option) {
            return options.find(option) != std::string_view::npos;
        };
        mount.memory_localevents = has("memory_localevents");
        mount.pids_localevents = has("pids_localevents");
        mount.memory_hugetlb_accounting = has("memory_hugetlb_accounting");
        if (mount.controllers != 0)
            mounts.push_back(std::move(mount));
    }
    return mounts;
}

uint32_t host_hierarchy(const std::vector<Mount> &mounts) {
    const bool v2 = std::any_of(mounts.begin(), mounts.end(), [](auto &m) { return m.v2; });
    // A container's name=systemd mount does not make a v2 host hybrid.
    const bool v1 = std::any_of(mounts.begin(), mounts.end(), [&](auto &m) {
        return !m.v2 && (!v2 || m.controllers != CGP_CONTROLLER_SYSTEMD);
    });
    return (v1 ? CGP_HIERARCHY_V1 : 0) | (v2 ? CGP_HIERARCHY_V2 : 0);
}

std::vector<Mount> one_per_hierarchy(const std::vector<Mount> &mounts) {
    const bool v2_only = host_hierarchy(mounts) == CGP_HIERARCHY_V2;
    std::vector<Mount> kinds;
    uint32_t seen = 0;
    for (const bool v2 : {false, true}) {
        for (const Mount &mount : mounts) {
            if (mount.v2 != v2 || (seen & mount.controllers) != 0 || (v2_only && !v2))
                continue;
            kinds.push_back(mount);
            seen |= mount.controllers;
        }
    }
    return kinds;
}

std::string as_cgroup_path(const std::vector<Mount> &mounts, const std::string &path) {
    const Mount *best = nullptr;
    for (const Mount &mount : mounts) {
        // Co-mounted controllers are also reached through a link for each name.
        for (const uint32_t controller : each_bit(mount.v2 ? 0 : mount.controllers))
            if (const auto link = join(parent_of(mount.point), controller_name(controller));
                within(path, link))
                return join(mount.root, below(path, link));
        if (within(path, mount.point) && (best == nullptr || within(mount.point, best->point)))
            best = &mount;
    }
    if (best != nullptr)
        return join(best->root, below(path, best->point));
    constexpr std::string_view usual = "/sys/fs/cgroup";
    return within(path, usual) ? join("/", below(path, usual)) : path;
}

const Mount &mount_showing(const std::vector<Mount> &mounts, const Mount &kind,
                           const std::string &path) {
    const Mount *best = nullptr;
    for (const Mount &mount : mounts)
        if (mount.controllers == kind.controllers && within(path, mount.root) &&
            (best == nullptr || mount.root.size() < best->root.size()))
            best = &mount;
    if (best == nullptr)
        throw Error(CGP_E_NOT_DELEGATED, fmt::format("no mount shows the cgroup {}", quote(path)),
                    {"in a cgroup namespace, mount the cgroup file system afresh", kind.point});
    return *best;
}

std::optional<std::string_view> membership(std::string_view proc_cgroup, const Mount &mount) {
    for (const auto line : split(proc_cgroup, "\n")) {
        const size_t first = line.find(':');
        const size_t second = line.find(':', first + 1);
        if (second == std::string_view::npos)
            continue;
        const std::string_view names = line.substr(first + 1, second - first - 1);
        if (mount.v2 ? names.empty() : (parse_controllers(names) & mount.controllers) != 0)
            return line.substr(second + 1);
    }
    return std::nullopt;
}

std::array<std::string_view, 2> tracked_memberships(std::string_view proc_cgroup) {
    return {membership(proc_cgroup, {.v2 = true}).value_or(""),
            membership(proc_cgroup, {.controllers = CGP_CONTROLLER_SYSTEMD}).value_or("")};
}

} // namespace cgp
