// What every kernel test includes.
#pragma once

#include "catch.hpp"
#include "rig/equipment.hpp"
#include "rig/intercept.hpp"
#include "rig/job.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>

using namespace rig;
using std::to_string;

// What a process says when all goes well. Unlike empty(), a comparison shows what it said instead.
inline const std::string silence;

inline uint64_t cpu_time(const Job &job) {
    return job.sample(CGP_SAMPLE_CPU).at(CGP_STAT_CPU_USAGE_USEC);
}

inline Pids sorted(Pids pids) {
    std::sort(pids.begin(), pids.end());
    return pids;
}
