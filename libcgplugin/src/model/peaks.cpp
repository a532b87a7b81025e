#include "model/peaks.hpp"

#include "model/size.hpp"
#include "model/text.hpp"

#include <algorithm>

namespace cgp {
namespace {

// Differences below this are batching and kernel memory, not evidence.
uint64_t tolerance(uint64_t bytes) {
    return std::max(bytes / 10, 16 * MiB);
}

void keep_highest(Stats &stats, uint32_t key, std::optional<uint64_t> now, uint64_t &highest) {
    if (!now || stats.get(key))
        return;
    highest = std::max(highest, *now);
    stats.set(key, highest, CGP_QUALITY_SAMPLED);
}

} // namespace

void Peaks::observe(Sample &sample, PageSizes pages) {
    observe_own(sample, pages);
    const auto charged_now = sample.get(CGP_STAT_MEMORY_CHARGED_BYTES);
    const auto swap_now = sample.get(CGP_STAT_SWAP_BYTES);
    keep_highest(sample, CGP_STAT_MEMORY_PEAK_BYTES, charged_now, state_[charged]);
    keep_highest(sample, CGP_STAT_SWAP_PEAK_BYTES, swap_now, state_[swap]);
    if (charged_now && swap_now) {
        const uint64_t peak = sample.get(CGP_STAT_MEMORY_PEAK_BYTES).value_or(0);
        keep_highest(sample, CGP_STAT_MEMORY_AND_SWAP_PEAK_BYTES,
                     std::max(*charged_now + *swap_now, peak), state_[charged_and_swap]);
    }
    keep_highest(sample, CGP_STAT_HUGETLB_PEAK_BYTES, sample.get(CGP_STAT_HUGETLB_BYTES),
                 state_[hugetlb]);
    keep_highest(sample, CGP_STAT_PIDS_PEAK, sample.get(CGP_STAT_PIDS), state_[pids]);
}

void Peaks::observe_own(Sample &sample, PageSizes pages) {
    const auto own = sample.get(CGP_STAT_MEMORY_OWN_BYTES);
    if (!own)
        return;
    uint64_t &floor = state_[own_floor];
    floor = std::max(floor, *own);
    const auto kernel_peak = sample.get(CGP_STAT_MEMORY_PEAK_BYTES);
    if (!kernel_peak) {
        state_[charged] = std::max(state_[charged], floor);
        sample.set(CGP_STAT_MEMORY_OWN_PEAK_BYTES, floor, CGP_QUALITY_SAMPLED);
        return;
    }
    const uint64_t peak = *kernel_peak;
    const uint64_t other = sample.get(CGP_STAT_MEMORY_CACHE_BYTES).value_or(0) +
                           sample.get(CGP_STAT_MEMORY_KERNEL_BYTES).value_or(0) +
                           sample.socket_bytes;
    const uint64_t other_most = std::max(other, state_[last_other]);

    // Anonymous memory grows only by faults, which tells a spike from cache that came and went.
    const uint64_t faults_total = sample.get(CGP_STAT_PAGE_FAULTS).value_or(0);
    const uint64_t faults = minus(faults_total, state_[last_faults]);
    const uint64_t huge_faults =
        sample.huge_faults ? std::min(faults, minus(*sample.huge_faults, state_[last_huge_faults]))
                           : faults;
    const uint64_t reachable =
        std::max(*own, state_[last_own] + faults * pages.base + huge_faults * pages.huge);

    // Pages that were charged without a fault, and are not there now.
    const uint64_t vanished =
        minus(minus(sample.charges, state_[last_charges] + faults) * pages.base,
              minus(*own + other, state_[last_own] + state_[last_other]));

    // The bounds of the own peak since the last sample.
    uint64_t most = std::min(reachable, minus(peak, std::min(other, state_[last_other])));
    const uint64_t least = peak > state_[last_peak] ? minus(peak, other_most) : 0;
    if (sample.reclaims > state_[last_reclaims] && other_most > tolerance(peak))
        most = peak; // own memory may have pushed the cache out, and the cache come back
    else if (least > reachable + tolerance(reachable) || vanished > tolerance(least))
        most = std::max(most, least); // deleted cache, or deleted shmem: they look the same
    else if (most <= least + tolerance(least))
        floor = std::max(floor, std::min(least, reachable));
    state_[own_ceiling] = std::max(state_[own_ceiling], most);

    state_[last_own] = *own;
    state_[last_other] = other;
    state_[last_peak] = peak;
    state_[last_faults] = faults_total;
    state_[last_huge_faults] = sample.huge_faults.value_or(0);
    state_[last_reclaims] = sample.reclaims;
    state_[last_charges] = sample.charges;

    const bool ambiguous = state_[own_ceiling] > floor + tolerance(floor);
    sample.set(CGP_STAT_MEMORY_OWN_PEAK_BYTES, floor,
               ambiguous ? CGP_QUALITY_AMBIGUOUS : CGP_QUALITY_ESTIMATED);
    // The peak is read first, so a growing job can have passed it already.
    sample.set(CGP_STAT_MEMORY_PEAK_BYTES, std::max(peak, floor));
}

std::vector<uint64_t> Peaks::save() const {
    return {state_.begin(), state_.end()};
}

void Peaks::merge(const std::vector<uint64_t> &numbers) {
    if (numbers.size() < field_count)
        return;
    // Faults only add up, so they tell which of the two has the later sample.
    const bool later = numbers[last_faults] >= state_[last_faults];
    for (size_t i = 0; i < field_count; ++i)
        if (i < last_own ? numbers[i] > state_.at(i) : later)
            state_.at(i) = numbers[i];
}

} // namespace cgp
