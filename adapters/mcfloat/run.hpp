// One pass: look at the cluster, decide, and move nodes.
#pragma once

#include "mcfloat/drivers/driver.hpp"
#include "mcfloat/log.hpp"
#include "mcfloat/state.hpp"

namespace mcfloat {

constexpr int exit_failed = 1;
constexpr int exit_usage = 2;
constexpr int exit_busy = 75;

struct Survey {
    State state;
    Snapshot snapshot;
    Plan plan;
};

std::unique_ptr<Driver> make_driver(const Config &config, Log &log);

// Changes nothing.
Survey survey(const Config &config, Driver &driver);

// The exit status. Failures are logged, with what they leave behind.
int run(const Config &config, bool dry_run, Log &log);

} // namespace mcfloat
