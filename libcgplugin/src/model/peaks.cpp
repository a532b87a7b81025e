#include "model/peaks.hpp"

namespace cgp {
namespace {

uint64_t raise(uint64_t &highest, uint64_t value) {
    return highest = std::max(highest, value);
}

void keep_highest(Stats &stats, uint32_t key, std::optional<uint64_t> now, uint64_t &highest) {
    if (now && !stats.get(key))
        stats.set(key, raise(highest, *now), CGP_QUALITY_SAMPLED);
}

} // namespace

bool probe_agrees(const Probed &before, const Sample &sample, const Probed &after, uint64_t lag) {
    const LruSizes stat = sample.lists.value_or(after.now);
    const uint64_t slack = lag + 3 * MiB + after.resident_peak / 64;
    const auto within = [&](uint64_t value, uint64_t most) { return value <= most + slack; };
    const auto near = [&](uint64_t a, uint64_t b) { return within(a, b) && within(b, a); };
    const auto charged_peak = sample.get(CGP_STAT_MEMORY_PEAK_BYTES);
    if (!within(stat.own(), after.own_peak) || !within(stat.resident(), after.resident_peak) ||
        !within(before.resident_peak, charged_peak.value_or(before.resident_peak)))
        return false;
    // A probe that sees nothing would agree with every group that has emptied.
    const uint64_t faulted = sample.get(CGP_STAT_PAGE_FAULTS).value_or(0) * after.page_bytes;
    if (after.flushes == 0 && !within(charged_peak.value_or(faulted), 0))
        return false;
    // The present values can be compared only if they stood still.
    return before.flushes != after.flushes ||
           (near(stat.own(), after.now.own()) && near(stat.resident(), after.now.resident()));
}

bool Peaks::concern(const Selection &selection) {
    // Who asks for the charge alone is sampling it for its peak.
    constexpr std::array keys{CGP_STAT_MEMORY_CHARGED_BYTES,  CGP_STAT_MEMORY_PEAK_BYTES,
                              CGP_STAT_MEMORY_OWN_PEAK_BYTES, CGP_STAT_MEMORY_RESIDENT_PEAK_BYTES,
                              CGP_STAT_SWAP_PEAK_BYTES,       CGP_STAT_MEMORY_AND_SWAP_PEAK_BYTES,
                              CGP_STAT_HUGETLB_PEAK_BYTES,    CGP_STAT_PIDS_PEAK};
    return std::ranges::any_of(keys, [&](uint32_t key) { return selection.has(key); });
}

void Peaks::observe(Sample &sample) {
    if (sample.lists)
        observe_memory(sample, *sample.lists);
    const auto charged_now = sample.get(CGP_STAT_MEMORY_CHARGED_BYTES);
    const auto swap_now = sample.get(CGP_STAT_SWAP_BYTES);
    keep_highest(sample, CGP_STAT_MEMORY_PEAK_BYTES, charged_now, state_[charged]);
    keep_highest(sample, CGP_STAT_SWAP_PEAK_BYTES, swap_now, state_[swap]);
    if (charged_now && swap_now) {
        // A charged peak that may hold hugetlb pages would make this too high.
        uint32_t key = CGP_STAT_MEMORY_PEAK_BYTES;
        if (sample.quality(key) == CGP_QUALITY_UPPER_BOUND)
            key = CGP_STAT_MEMORY_OWN_PEAK_BYTES;
        const uint64_t peak =
            sample.quality(key) != CGP_QUALITY_UPPER_BOUND ? sample.get(key).value_or(0) : 0;
        keep_highest(sample, CGP_STAT_MEMORY_AND_SWAP_PEAK_BYTES,
                     std::max(*charged_now + *swap_now, peak), state_[charged_and_swap]);
    }
    keep_highest(sample, CGP_STAT_HUGETLB_PEAK_BYTES, sample.get(CGP_STAT_HUGETLB_BYTES),
                 state_[hugetlb]);
    keep_highest(sample, CGP_STAT_PIDS_PEAK, sample.get(CGP_STAT_PIDS), state_[pids]);
}

void Peaks::observe_memory(Sample &sample, const LruSizes &lists) {
    uint64_t own_peak = raise(state_[own], lists.own());
    uint64_t resident_peak = raise(state_[resident], std::max(lists.resident(), own_peak));
    uint8_t own_quality = CGP_QUALITY_SAMPLED;
    uint8_t resident_quality = CGP_QUALITY_SAMPLED;
    const auto kernel_peak = sample.get(CGP_STAT_MEMORY_PEAK_BYTES);
    if (const auto &probed = sample.probed) {
        // A sample also sees what still waits in the probe's batches.
        raise(own_peak, probed->own_peak);
        raise(resident_peak, probed->resident_peak);
        own_quality = CGP_QUALITY_EXACT;
        resident_quality = bounds_meet(std::max(probed->least_resident_peak, probed->own_peak),
                                       probed->resident_peak)
                               ? CGP_QUALITY_EXACT
                               : CGP_QUALITY_UPPER_BOUND;
    } else if (const auto bound = kernel_peak ? kernel_peak : sample.limit_at_kill) {
        own_peak = raise(resident_peak, *bound);
        own_quality = resident_quality = CGP_QUALITY_UPPER_BOUND;
    } else {
        raise(resident_peak, raise(own_peak, max_rss_));
    }
    sample.set(CGP_STAT_MEMORY_OWN_PEAK_BYTES, own_peak, own_quality);
    sample.set(CGP_STAT_MEMORY_RESIDENT_PEAK_BYTES, resident_peak, resident_quality);
    // The kernel's peak is read first, so a growing job can have passed it already.
    if (kernel_peak)
        sample.set(CGP_STAT_MEMORY_PEAK_BYTES, std::max(*kernel_peak, resident_peak),
                   sample.quality(CGP_STAT_MEMORY_PEAK_BYTES));
    else
        raise(state_[charged], resident_peak);
}

void Peaks::merge(const std::vector<uint64_t> &numbers) {
    for (size_t i = 0; i < std::min<size_t>(numbers.size(), field_count); ++i)
        raise(state_.at(i), numbers[i]);
}

} // namespace cgp
