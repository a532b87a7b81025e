// Peaks that the kernel does not keep. See doc/accounting.md.
#pragma once

#include "model/stats.hpp"

#include <vector>

namespace cgp {

struct PageSizes {
    uint64_t base = 0;
    uint64_t huge = 0; // of a transparent huge page
};

// Whether the probe's counts from before and after a sample fit it. `lag` is how far memory.stat
// may be behind.
bool probe_agrees(const Probed &before, const Sample &sample, const Probed &after, uint64_t lag);

class Peaks {
public:
    static bool concern(const Selection &selection);
    // Adds to `sample` each peak that it lacks and that its other statistics allow.
    void observe(Sample &sample);
    // One process held that much. It may include files that others pay for, so it counts only
    // where there is nothing but samples.
    void record_max_rss(uint64_t bytes) { max_rss_ = std::max(max_rss_, bytes); }

    bool trusts_probe() const { return state_[probe_wrong] == 0; }
    void distrust_probe() { state_[probe_wrong] = 1; }

    std::vector<uint64_t> save() const { return {state_.begin(), state_.end()}; }
    // Takes in what another handle has seen.
    void merge(const std::vector<uint64_t> &numbers);

private:
    void observe_memory(Sample &sample, const LruSizes &lists);

    // Positions in the stored form. Each number only ever rises.
    enum Field {
        charged,
        swap,
        charged_and_swap,
        hugetlb,
        pids,
        own,
        resident = 14, // 6 to 13 hold other things in format version 1
        probe_wrong,
        field_count
    };
    std::array<uint64_t, field_count> state_{};
    uint64_t max_rss_ = 0;
};

} // namespace cgp
