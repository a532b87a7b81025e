// Shared memory that outlives the processes of its group, such as files in /dev/shm.
#pragma once

#include "hierarchy/version.hpp"

namespace cgp {

// The bytes at and below a memory cgroup that are charged to groups which are empty or removed.
// Nothing if it lacks the controller. `all` is its shared memory, if the caller has read that.
std::optional<uint64_t> left_shared_memory(const Dir &top, const Version &version,
                                           std::optional<uint64_t> all = std::nullopt);

} // namespace cgp
