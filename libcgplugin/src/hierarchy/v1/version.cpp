#include "hierarchy/v1/v1.hpp"

namespace cgp {
namespace {

const Controller *const controllers[] = {&v1::memory,  &v1::cpu,         &v1::cpuacct,
                                         &v1::cpuset,  &pids_controller, &v1::blkio,
                                         &v1::hugetlb, &v1::devices,     &v1::freezer};

} // namespace

const Version cgroup_v1{.core = v1::core,
                        .subtree = v1::subtree,
                        .memory = v1::memory,
                        .oom_killer = v1::oom_killer,
                        .oom_kills = v1::oom_kills,
                        .refused_forks = pids_events,
                        .freezer = v1::freezer,
                        .devices = v1::devices,
                        .controllers = controllers};

} // namespace cgp
