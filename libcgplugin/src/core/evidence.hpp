// The kernel's counts of OOM kills and refused forks, made to mean the same on every kernel: each
// covers the whole subtree, removed children included.
#pragma once

#include "core/group.hpp"
#include "model/verdict.hpp"

namespace cgp {

enum class Counter { oom_kills, refused_forks };

// Whether one file has the total. Else it takes a walk.
bool kernel_sums(const Group &group, Counter counter);
// Nothing if the group lacks the controller.
std::optional<uint64_t> count(const Group &group, Counter counter);
Verdict verdict_of(const Group &group);

// Notes how often each ancestor's limit had been hit when the group was made, so that the past is
// not held against it. `fresh` has the controllers in whose trees it is new.
void record_baselines(Group &parent, Group &child, uint32_t fresh);
// A process that we killed to lower a v1 limit.
void record_forced_kill(const Group &group);

// The counts that the kernel would drop with a group, read before its removal.
class Bequest {
public:
    explicit Bequest(const Group &group);
    // Adds them to the parent's note, once the group has left this tree.
    void hand_over(const Group::Part &part) const;

private:
    const Group &group_;
    std::array<uint64_t, 2> counts_{};
    bool limit_hit_ = false;
};

} // namespace cgp
