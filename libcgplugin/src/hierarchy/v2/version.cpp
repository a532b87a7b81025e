#include "hierarchy/v2/v2.hpp"

namespace cgp {
namespace {

const Controller *const controllers[] = {&v2::memory,      &v2::cpu,     &v2::cpuset,
                                         &pids_controller, &v2::io,      &v2::hugetlb,
                                         &v2::devices,     &v2::freezer, &v2::core};

} // namespace

const Version cgroup_v2{.core = v2::core,
                        .subtree = v2::subtree,
                        .memory = v2::memory,
                        .oom_killer = v2::oom_killer,
                        .oom_kills = v2::oom_kills,
                        .refused_forks = pids_events,
                        .freezer = v2::freezer,
                        .devices = v2::devices,
                        .controllers = controllers};

} // namespace cgp
