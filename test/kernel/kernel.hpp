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

// What a root is for. "signal 9" if it works.
inline std::string run_hog(const Context &context) {
    const Job job = context.root().create("hog", memory_limit("16M"));
    std::string story = job.run("anon 32M");
    expect(job.destroy().verdict == "oom_limit", "the verdict is wrong");
    return story;
}

inline Pids sorted(Pids pids) {
    std::sort(pids.begin(), pids.end());
    return pids;
}
