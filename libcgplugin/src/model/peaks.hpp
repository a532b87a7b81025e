// Peaks that the kernel does not keep, from one sample to the next. See doc/accounting.md.
#pragma once

#include "model/stats.hpp"

#include <vector>

namespace cgp {

struct PageSizes {
    uint64_t base = 0;
    uint64_t huge = 0; // of a transparent huge page
};

class Peaks {
public:
    // Adds to `sample` each peak that it lacks and that its other figures allow.
    void observe(Sample &sample, PageSizes pages);

    // The stored form. Fields are only ever appended.
    std::vector<uint64_t> save() const;
    // Takes in what another handle has seen.
    void merge(const std::vector<uint64_t> &numbers);

private:
    void observe_own(Sample &sample, PageSizes pages);

    enum Field {
        charged,
        swap,
        charged_and_swap,
        hugetlb,
        pids,
        own_floor,   // the own peak was at least this ...
        own_ceiling, // ... and at most this
        last_own,
        last_other,
        last_peak,
        last_faults,
        last_huge_faults,
        last_reclaims,
        last_charges,
        field_count
    };
    std::array<uint64_t, field_count> state_{};
};

} // namespace cgp
