#include "model/stats.hpp"

namespace cgp {

const char *stat_name(uint32_t key) {
    // In the order of CGP_STAT_*.
    static constexpr std::array names{"cpu_usage_usec",
                                      "cpu_user_usec",
                                      "cpu_system_usec",
                                      "cpu_periods",
                                      "cpu_throttled_periods",
                                      "cpu_throttled_usec",
                                      "memory_charged_bytes",
                                      "memory_own_bytes",
                                      "memory_anon_bytes",
                                      "memory_shmem_bytes",
                                      "memory_cache_bytes",
                                      "memory_kernel_bytes",
                                      "memory_peak_bytes",
                                      "memory_own_peak_bytes",
                                      "page_faults",
                                      "major_faults",
                                      "swap_bytes",
                                      "swap_peak_bytes",
                                      "memory_and_swap_peak_bytes",
                                      "oom_kills",
                                      "oom_events",
                                      "memory_limit_hits",
                                      "hugetlb_bytes",
                                      "hugetlb_peak_bytes",
                                      "pids",
                                      "pids_peak",
                                      "forks_refused",
                                      "io_read_bytes",
                                      "io_write_bytes",
                                      "io_reads",
                                      "io_writes",
                                      "cpu_pressure_some_usec",
                                      "cpu_pressure_full_usec",
                                      "memory_pressure_some_usec",
                                      "memory_pressure_full_usec",
                                      "io_pressure_some_usec",
                                      "io_pressure_full_usec",
                                      "dying_groups"};
    static_assert(names.size() == Stats::last_key);
    return key >= 1 && key <= names.size() ? names.at(key - 1) : nullptr;
}

void Stats::keep(uint32_t what) {
    const auto drop = [&](uint32_t kind, uint32_t first, uint32_t last) {
        for (uint32_t key = first; (what & kind) == 0 && key <= last; ++key)
            set(key, std::nullopt);
    };
    drop(CGP_SAMPLE_CHARGED, CGP_STAT_MEMORY_CHARGED_BYTES, CGP_STAT_MEMORY_CHARGED_BYTES);
    drop(CGP_SAMPLE_MEMORY, CGP_STAT_MEMORY_OWN_BYTES, CGP_STAT_MAJOR_FAULTS);
    drop(CGP_SAMPLE_OOM, CGP_STAT_OOM_KILLS, CGP_STAT_MEMORY_LIMIT_HITS);
}

const char *quality_name(uint32_t quality) {
    static constexpr std::array names{"absent", "exact", "sampled", "estimated", "ambiguous"};
    return quality < names.size() ? names.at(quality) : nullptr;
}

} // namespace cgp
