#include "model/stats.hpp"

namespace cgp {

const char *stat_name(uint32_t key) {
    return key >= 1 && key <= Stats::last_key ? stat_table[key - 1].name : nullptr;
}

Selection::Selection(std::span<const uint32_t> keys) {
    for (const uint32_t key : keys) {
        if (stat_name(key) != nullptr) {
            keys_[key] = true;
            kinds_ |= stat_table[key - 1].kind;
        }
    }
    // Where the kernel does not keep it, the peak of memory alone is its best bound.
    if (has(CGP_STAT_MEMORY_AND_SWAP_PEAK_BYTES))
        kinds_ |= CGP_SAMPLE_MEMORY;
}

void Stats::keep(const Selection &selection) {
    for (uint32_t key = 1; key <= last_key; ++key)
        if (quality(key) != CGP_QUALITY_ABSENT && !selection.has(key))
            set(key, std::nullopt);
}

const char *quality_name(uint32_t quality) {
    static constexpr std::array names{"absent",    "exact",     "sampled",
                                      "estimated", "ambiguous", "upper_bound"};
    return quality < names.size() ? names.at(quality) : nullptr;
}

} // namespace cgp
