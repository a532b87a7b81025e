#include "model/stats.hpp"

namespace cgp {

const char *stat_name(uint32_t key) {
    return key >= 1 && key <= Stats::last_key ? stat_table[key - 1].name : nullptr;
}

void Stats::keep(uint32_t what) {
    for (const StatRow &row : stat_table)
        if ((what & row.kind) == 0)
            set(row.key, std::nullopt);
}

const char *quality_name(uint32_t quality) {
    static constexpr std::array names{"absent",    "exact",     "sampled",
                                      "estimated", "ambiguous", "upper_bound"};
    return quality < names.size() ? names.at(quality) : nullptr;
}

} // namespace cgp
