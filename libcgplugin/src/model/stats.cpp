#include "model/stats.hpp"

namespace cgp {

const char *stat_name(uint32_t key) {
    return key >= 1 && key <= Stats::last_key ? stat_table[key - 1].name : nullptr;
}

Selection::Selection(std::span<const uint32_t> only) {
    for (const uint32_t key : only) {
        if (stat_name(key) != nullptr) {
            keys.set(key);
            kinds |= stat_table[key - 1].kind;
        }
    }
    // Where the kernel does not keep it, the peak of memory alone is its best bound.
    if (keys[CGP_STAT_MEMORY_AND_SWAP_PEAK_BYTES])
        kinds |= CGP_SAMPLE_MEMORY;
}

void Stats::keep(const Selection &selection) {
    for (const StatRow &row : stat_table)
        if ((selection.kinds & row.kind) == 0 || !selection.keys[row.key])
            set(row.key, std::nullopt);
}

const char *quality_name(uint32_t quality) {
    static constexpr std::array names{"absent",    "exact",     "sampled",
                                      "estimated", "ambiguous", "upper_bound"};
    return quality < names.size() ? names.at(quality) : nullptr;
}

} // namespace cgp
