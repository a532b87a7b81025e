// The beginning of a group.
#pragma once

#include "group/group.hpp"
#include "model/limits.hpp"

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
// Makes controllers available to the children of `group`, from the root down. A failure is an
// error only for those in `required`.
void enable_for_children(Group &group, uint32_t controllers, uint32_t required);
// The extended attribute that holds a group's time of creation on the boot clock, in microseconds.
inline constexpr const char *started_xattr = "started";

} // namespace cgp
