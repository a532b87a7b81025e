// cgroup v1, one file for each controller. version.cpp puts them together.
#pragma once

#include "hierarchy/shared.hpp"

namespace cgp::v1 {

extern const Core &core;
extern const Subtree &subtree;
extern const Memory &memory;
extern const OomKiller &oom_killer;
extern const EventCounter &oom_kills;
extern const Freezer &freezer;
extern const Devices &devices;
extern const Controller &cpu, &cpuacct, &cpuset, &blkio, &hugetlb;

// Only the top of a hierarchy has this file.
inline constexpr const char *top_only_file = "release_agent";

} // namespace cgp::v1
