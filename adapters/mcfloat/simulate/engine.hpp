// A batch system, event by event. It starts the oldest job that fits, on the fullest node that fits
// it, and reserves nothing, since it knows no wall times.
#pragma once

#include "mcfloat/policy.hpp"
#include "mcfloat/simulate/workload.hpp"

namespace mcfloat::sim {

enum class Strategy : uint8_t { no_pool, static_pool, nikhef, pic };

struct Setup {
    Farm farm;
    Workload workload;
    Policy policy;
    int64_t interval_seconds = 600;
    size_t static_nodes = 0; // the first so many candidates
};

// A job that never started counts with its wait at the end.
struct Waits {
    int64_t started = 0;
    int64_t never_started = 0;
    std::optional<double> mean, median, p95, max; // seconds
};

// Means over a stretch of time.
struct Sample {
    double busy_slots = 0;
    double multicore_slots = 0;
    double idle_slots = 0;   // free in the pool while single-core jobs wait
    double waiting_jobs = 0; // multicore
    double dedicated_nodes = 0;
};

struct Result {
    Strategy strategy = Strategy::no_pool;
    Sample mean;
    std::vector<Sample> samples; // of equal length, over the whole duration
    Waits single_core, multicore;
    int64_t moves = 0;
};

// As many candidates as hold the mean multicore load.
size_t static_nodes_for(const Farm &farm, const Workload &workload);

Result simulate(const Setup &setup, Strategy strategy);

} // namespace mcfloat::sim
