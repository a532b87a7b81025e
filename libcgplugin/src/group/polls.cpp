#include "group/polls.hpp"

#include "base/files.hpp"
#include "group/counters.hpp"
#include "group/members.hpp"
#include "hierarchy/procs.hpp"

namespace cgp {

// No file can stay open for this: v1 repeats its list to a reader who comes back within a second,
// and pids.current counts a process until its parent has waited for it.
bool EmptyPoll::is_empty(const Group &group, bool was_empty) {
    if (cgroup_ != nullptr) {
        DirPtr dir = group.try_dir(*cgroup_);
        if (dir && !below_.empty())
            dir = dir->find(below_);
        if (dir && !cgroup_->version().core.pids(*dir).empty())
            return false;
        cgroup_ = nullptr;
    } else if (was_empty) {
        // A process mostly joins every hierarchy, and then any of them shows it.
        const Group::Cgroup &next = group.cgroups().at(turn_++ % group.cgroups().size());
        if (const DirPtr dir = group.try_dir(next); dir && !is_populated(*dir, next.version()))
            return true;
    }
    if (!populated(group))
        return true;
    for (const Group::Cgroup &cgroup : group.cgroups()) {
        const DirPtr dir =
            cgroup.version().core.state_file() == nullptr ? group.try_dir(cgroup) : nullptr;
        if (auto found = dir ? find_process(*dir, cgroup.version()) : std::nullopt) {
            below_ = std::move(*found);
            cgroup_ = &cgroup;
            break;
        }
    }
    return false;
}

void KillPoll::remove(const Group &group, uint64_t id) {
    const auto root = roots_.find(group.shared_context());
    if (root == roots_.end())
        return;
    root->second.ids.erase(id);
    if (root->second.ids.empty())
        roots_.erase(root);
}

std::vector<uint64_t> KillPoll::suspects() {
    std::vector<uint64_t> found;
    std::optional<uint64_t> node_kills;
    for (auto &[context, root] : roots_) {
        // Counting one group costs less than asking the node.
        if (root.ids.size() > 1) {
            if (!node_kills)
                node_kills = field(read_file("/proc/vmstat").value_or(""), "oom_kill");
            const Marks now{node_kills, last_recorded_kill(*context)};
            // For two ticks, since the kernel counts a kill for the node before it does for the
            // cgroup.
            const bool still = node_kills && now == root.last && now == root.before_last;
            root.before_last = std::exchange(root.last, now);
            if (!still) {
                found.insert(found.end(), root.ids.begin(), root.ids.end());
                continue;
            }
        }
        // One in turn, since a kill that was recorded through another root leaves no mark here.
        const auto next = root.ids.upper_bound(root.turn);
        found.push_back(root.turn = next != root.ids.end() ? *next : *root.ids.begin());
    }
    return found;
}

} // namespace cgp
