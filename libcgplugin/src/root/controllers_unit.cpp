#include "root/controllers_unit.hpp"

#include "base/lock.hpp"
#include "hierarchy/procs.hpp"
#include "host/process.hpp"
#include "model/names.hpp"
#include "systemd/systemd.hpp"

namespace cgp {
namespace {

constexpr const char *node_unit = "cgplugin-controllers.service";

struct Member {
    Mount mount;
    std::string path;
    int32_t pid;
};

bool made_by_systemd(std::string_view path) {
    return path == "/" || systemd::names_a_unit(path);
}

std::vector<Member> members_of_other_cgroups(const std::vector<Mount> &mounts) {
    std::vector<Member> members;
    for (const Mount &mount : one_per_hierarchy(mounts)) {
        const bool moved = (mount.controllers & (CGP_CONTROLLER_IO | CGP_CONTROLLER_DEVICES)) != 0;
        if (const DirPtr top = moved ? Dir::open(mount.point) : nullptr)
            top->walk([&](const Dir &dir, const std::string &path) {
                if (!made_by_systemd(join("/", path)))
                    for (const int32_t pid : version_of(mount).core.pids(dir))
                        members.push_back({mount, path, pid});
            });
    }
    return members;
}

void put_back(const Member &member) {
    const auto cgroups = member.pid > 0 ? read_cgroups(member.pid) : std::nullopt;
    const auto now = cgroups ? membership(*cgroups, member.mount) : std::nullopt;
    if (!now || !made_by_systemd(*now))
        return;
    // Either may have ended meanwhile.
    if (const DirPtr dir = Dir::open(join(member.mount.point, member.path)))
        try_move(member.pid, *dir);
}

} // namespace

void start_controllers_unit(const std::vector<Mount> &mounts, Deadline deadline) {
    Lock lock(node_unit, mounts.back().point);
    const Lock::Held one_starter(lock, deadline);
    if (systemd::is_active(node_unit, deadline))
        return;
    // This unit may be that first one, and must take no job out of its group.
    const std::vector<Member> members = members_of_other_cgroups(mounts);
    systemd::start_controllers_unit({node_unit, "system.slice"}, "", deadline);
    for (const Member &member : members)
        put_back(member);
}

} // namespace cgp
