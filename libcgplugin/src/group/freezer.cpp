#include "group/freezer.hpp"

#include "group/members.hpp"

#include <fmt/format.h>

namespace cgp {
namespace {

struct FreezerCgroup {
    const Freezer &freezer;
    DirPtr dir;
};

// Nothing if the group cannot be frozen.
std::optional<FreezerCgroup> find_freezer(const Group &group) {
    const Group::Cgroup *cgroup = group.cgroup(CGP_CONTROLLER_FREEZER);
    if (cgroup == nullptr || !group.context().may_use(CGP_FEATURE_FREEZE))
        return std::nullopt;
    const Freezer &freezer = cgroup->version().freezer;
    DirPtr dir = group.try_dir(*cgroup);
    if (!dir || freezer.features(*dir) == 0)
        return std::nullopt;
    return FreezerCgroup{freezer, std::move(dir)};
}

FreezerCgroup need_freezer(const Group &group, const char *participle) {
    group.check_may_be(participle);
    group.need(CGP_CONTROLLER_FREEZER);
    if (auto found = find_freezer(group))
        return std::move(*found);
    group.check_exists();
    throw Error(CGP_E_UNSUPPORTED, "this kernel has no freezer for cgroup v2",
                "send SIGSTOP and SIGCONT instead, or use Linux 5.2 or later");
}

// Thaws on every way out, while `armed`.
struct ThawGuard {
    ThawGuard(const FreezerCgroup &frozen, bool thaw) : cgroup(frozen), armed(thaw) {}
    ~ThawGuard() {
        if (armed)
            cgroup.freezer.thaw(*cgroup.dir);
    }
    ThawGuard(const ThawGuard &) = delete;
    ThawGuard &operator=(const ThawGuard &) = delete;

    const FreezerCgroup &cgroup;
    bool armed;
};

// Nothing if the group cannot be frozen, or has gone.
std::optional<bool> freezer_says(const Group &group) {
    const Group::Cgroup *cgroup = group.cgroup(CGP_CONTROLLER_FREEZER);
    const DirPtr dir = cgroup != nullptr ? group.try_dir(*cgroup) : nullptr;
    return dir ? cgroup->version().freezer.frozen(*dir) : std::nullopt;
}

Core::State state_by_parts(const Group &group, uint32_t which) {
    const auto is_frozen = (which & CGP_STATE_FROZEN) != 0 ? freezer_says(group) : std::nullopt;
    const bool needs_walk = (which & CGP_STATE_POPULATED) != 0;
    if (!needs_walk && !is_frozen)
        group.check_exists();
    return {needs_walk && populated(group), is_frozen.value_or(false)};
}

} // namespace

bool frozen(const Group &group) {
    return group.context().may_use(CGP_FEATURE_FREEZE) && freezer_says(group).value_or(false);
}

uint32_t state_of(const Group &group, uint32_t which) {
    if (!group.context().may_use(CGP_FEATURE_FREEZE))
        which &= ~uint32_t{CGP_STATE_FROZEN};
    // Schedulers poll this. If the first hierarchy answers, it is the only one.
    const Group::Cgroup &first = group.cgroups().front();
    const DirPtr dir = group.try_dir(first);
    auto state = dir ? first.version().core.state(*dir) : std::nullopt;
    if (!state)
        state = state_by_parts(group, which);
    return which &
           ((state->populated ? CGP_STATE_POPULATED : 0) | (state->frozen ? CGP_STATE_FROZEN : 0));
}

void freeze(const Group &group, Deadline deadline) {
    const FreezerCgroup found = need_freezer(group, "frozen");
    check_caller_outside(group, CGP_CONTROLLER_FREEZER);
    ThawGuard guard(found, true);
    if (!found.freezer.freeze(*found.dir, deadline))
        throw Error(
            CGP_E_TIMED_OUT,
            fmt::format("the group {} did not freeze in time, and runs on", quote(group.name())),
            "a process may be waiting for a device or a file system: try again later");
    guard.armed = false;
}

void thaw(const Group &group) {
    const FreezerCgroup found = need_freezer(group, "thawed");
    if (const int failure = found.freezer.thaw(*found.dir))
        throw os_error(failure, "cannot thaw a cgroup", found.dir->path());
}

void while_frozen(const Group &group, const std::function<void(bool)> &work) {
    if (!populated(group))
        return work(true);
    const auto found = find_freezer(group);
    if (!found || group.is_root() || holds_caller(group, CGP_CONTROLLER_FREEZER))
        return work(false);
    const ThawGuard guard(*found, !found->freezer.requested(*found->dir));
    work(found->freezer.freeze(*found->dir, group.context().deadline().at_most(2000)));
}

void kill_while_frozen(const Group &group, Deadline deadline, const std::function<void()> &kill) {
    const auto found = find_freezer(group);
    if (!found)
        return kill();
    const bool may_freeze = !holds_caller(group, CGP_CONTROLLER_FREEZER);
    const ThawGuard guard(*found, may_freeze && !found->freezer.requested(*found->dir));
    if (may_freeze)
        found->freezer.freeze(*found->dir, deadline);
    kill();
    found->freezer.release_killed(*found->dir, *group.need(CGP_CONTROLLER_FREEZER).hierarchy->dir);
}

} // namespace cgp
