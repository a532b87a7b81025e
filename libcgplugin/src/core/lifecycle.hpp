// The beginning and the end of a group.
#pragma once

#include "core/group.hpp"
#include "model/limits.hpp"
#include "model/verdict.hpp"

namespace cgp {

struct DeviceRequest;

struct CreateOptions {
    bool shared = false;
    uint32_t controllers = 0;
    uint32_t apply_flags = 0;
    const Limits *limits = nullptr;
    const DeviceRequest *devices = nullptr;
};

GroupPtr create(Group &parent, const std::string &name, const CreateOptions &options);
// Makes v2 controllers available to the children of `group`, from the root down. A failure is an
// error only for those in `required`.
void enable_for_children(Group &group, uint32_t controllers, uint32_t required);
// The note that holds a group's time of creation on the boot clock, in microseconds.
inline constexpr const char *started_note = "started";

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
};

Outcome destroy(Group &group, const DestroyOptions &options);
void remove_empty(Group &group);
// Removes the directories of a subtree that holds no process. False if one is still busy.
bool remove_directories(const Group &group);

} // namespace cgp
