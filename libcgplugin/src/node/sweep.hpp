// Destroys the groups of jobs that their scheduler has forgotten.
#pragma once

#include "node/ledger.hpp"

#include <set>

namespace cgp {

struct SweepOptions {
    std::set<std::string> live;
    std::string pattern = "*";
    uint64_t cutoff_usec = 0; // only what started before this can be an orphan
    uint32_t timeout_ms = 0;
    bool dry_run = false;
    Ledger *ledger = nullptr;
};

struct Swept {
    std::string name;
    uint32_t result = 0; // CGP_SWEPT_*
    std::string message;
};

std::vector<Swept> sweep(Group &parent, const SweepOptions &options);

} // namespace cgp
