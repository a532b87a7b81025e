// The end of a group.
#pragma once

#include "group/group.hpp"
#include "model/verdict.hpp"

namespace cgp {

struct Outcome {
    Stats stats;
    Verdict verdict;
    std::vector<int32_t> survivors;
    std::optional<Error> failure; // set if the group is still there at the deadline
    bool locked_out = false;      // that is only because the root's lock stayed taken
};

struct DestroyOptions {
    bool reclaim = false;
    uint32_t timeout_ms = 0;
    uint32_t sample = 0; // 0: neither statistics nor verdict
    uint64_t max_rss = 0;
};

Outcome destroy(Group &group, const DestroyOptions &options);
void remove_empty(Group &group);
// Removes the directories of a subtree that holds no process. False if one is still busy.
bool remove_directories(const Group &group);

} // namespace cgp
