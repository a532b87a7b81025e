// A scheduler, as the policy needs it. Every call throws if an answer is missing or unsound.
#pragma once

#include "mcfloat/config.hpp"
#include "mcfloat/drivers/process.hpp"

#include <functional>
#include <memory>

namespace mcfloat {

using Runner = std::function<std::string(const Command &)>;

struct Moves {
    std::vector<std::string> to_multicore, to_single_core;
};

class Driver {
public:
    virtual ~Driver() = default;

    // The candidates that the scheduler knows, with their pool and their slots.
    virtual std::vector<Node> read_nodes() = 0;
    // The same with their jobs, and the demand. The time is left to the caller.
    virtual Snapshot read_snapshot() = 0;
    // Adds each node to its new pool before taking it from the old, so that an interruption leaves
    // it open to both kinds of job and not to neither.
    virtual void apply(const Moves &moves) = 0;
};

// The configuration must outlive the driver.
std::unique_ptr<Driver> make_slurm_driver(const Config &config, Runner run);
std::unique_ptr<Driver> make_pbs_driver(const Config &config, Runner run);

} // namespace mcfloat
