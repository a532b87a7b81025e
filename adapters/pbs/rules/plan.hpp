// From a job's share of a host to its limits. The hook and `explain` both decide here.
#pragma once

#include "rules/machine.hpp"
#include "rules/share.hpp"

namespace pbs {

using adapter::Ledger;
using adapter::Placement;

// Absent: not limited.
struct Plan {
    uint64_t mem = 0;        // the request, or what stands in for it
    bool whole_host = false; // no default applies, so `mem` is all there is
    std::optional<uint64_t> memory_max;
    std::optional<uint64_t> memory_low;
    std::optional<uint64_t> swap_max;
    std::optional<uint64_t> huge_pages_max;
    uint64_t cpu_shares = 0; // for v1; 0 if cgroup.cpu is off
    uint64_t cpu_weight = 0; // for v2
    std::optional<uint64_t> cpu_quota_usec;
};

// Throws UnfitJob.
Plan plan_job(const Config &config, const Machine &machine, const Capacity &capacity,
              const Share &share);

// What to ask of the ledger. The options point into `config` and `machine`.
struct Demand {
    adapter::Request request;
    cgp_place_options options;
};
Demand demand_of(const Config &config, const Machine &machine, const Share &share,
                 const Plan &plan);

std::vector<std::string> accelerator_ids(const cgp_placement *placement);

} // namespace pbs
