// One sample of a group. A statistic is present or absent.
#pragma once

#include "model/memory.hpp"
#include "model/stat_table.hpp"

#include <algorithm>
#include <array>
#include <bitset>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace cgp {

// nullptr for one that is not known.
const char *stat_name(uint32_t key);
const char *quality_name(uint32_t quality);

// The statistics that a sample is to hold.
class Selection {
public:
    // NOLINTNEXTLINE(*-explicit-*): most callers name CGP_SAMPLE_* alone
    Selection(uint32_t kinds) : kinds_(kinds) { keys_.set(); }
    // Of CGP_STAT_*, without those that are not known.
    explicit Selection(std::span<const uint32_t> keys);

    bool has(uint32_t key) const { return keys_[key] && has_kind(stat_table[key - 1].kind); }
    bool has_kind(uint32_t kinds) const { return (kinds_ & kinds) != 0; }

private:
    uint32_t kinds_ = 0;
    std::bitset<std::size(stat_table) + 1> keys_;
};

struct GpuStats;

class Stats {
public:
    static constexpr uint32_t last_key = std::size(stat_table);

    void set(uint32_t key, std::optional<uint64_t> value, uint8_t quality = CGP_QUALITY_EXACT) {
        values_.at(key) = value.value_or(0);
        qualities_.at(key) = value ? quality : 0;
    }
    // For totals over disks or page sizes.
    void add(uint32_t key, std::optional<uint64_t> value) {
        if (value)
            set(key, values_.at(key) + *value);
    }
    // Drops what was read only to derive something else.
    void keep(const Selection &selection);
    bool empty() const { return std::ranges::all_of(qualities_, std::logical_not()); }
    uint32_t quality(uint32_t key) const { return key <= last_key ? qualities_.at(key) : 0; }
    std::optional<uint64_t> get(uint32_t key) const {
        return quality(key) != CGP_QUALITY_ABSENT ? std::optional(values_.at(key)) : std::nullopt;
    }

    std::vector<GpuStats> gpus; // in the order of their PCI addresses
    // For a verdict, where that would else read memory.stat again.
    std::optional<uint64_t> refault_bytes;

private:
    std::array<uint64_t, last_key + 1> values_{};
    std::array<uint8_t, last_key + 1> qualities_{};
};

struct GpuStats {
    std::string id, model, minor;
    Stats stats;
};

// What the controllers read: the statistics, and what the memory peaks are made from.
struct Sample : Stats {
    Selection wanted = CGP_SAMPLE_ALL;
    std::optional<LruSizes> lists;
    std::optional<Probed> probed;
    std::optional<uint64_t> limit_at_kill; // the memory limit, if a process was killed under it
    uint64_t charged_hugetlb = 0;          // hugetlb pages that count toward the memory limit

    // A controller may pass over a file that gives nothing which is wanted.
    bool wants(std::initializer_list<uint32_t> any) const {
        return std::ranges::any_of(any, [&](uint32_t key) { return wanted.has(key); });
    }
    bool wants_kind(uint32_t kinds) const { return wanted.has_kind(kinds); }
    // Each of these may be made from the others.
    bool wants_memory_peak() const {
        return wants_kind(CGP_SAMPLE_MEMORY) &&
               wants({CGP_STAT_MEMORY_PEAK_BYTES, CGP_STAT_MEMORY_OWN_PEAK_BYTES,
                      CGP_STAT_MEMORY_RESIDENT_PEAK_BYTES, CGP_STAT_MEMORY_AND_SWAP_PEAK_BYTES});
    }

    // On both versions `anon` includes transparent huge pages, and `file` includes shared memory.
    void set_memory(const LruSizes &found, uint64_t anon, uint64_t file) {
        lists = found;
        set(CGP_STAT_MEMORY_OWN_BYTES, found.own());
        set(CGP_STAT_MEMORY_RESIDENT_BYTES, found.resident(),
            bounds_meet(found.least_resident(), found.resident()) ? CGP_QUALITY_EXACT
                                                                  : CGP_QUALITY_UPPER_BOUND);
        set(CGP_STAT_MEMORY_ANON_BYTES, anon);
        set(CGP_STAT_MEMORY_SHMEM_BYTES, found.shmem);
        // Locked files are own memory, and no cache.
        set(CGP_STAT_MEMORY_CACHE_BYTES,
            minus(file, found.shmem +
                            std::min(found.unevictable, minus(found.own(), anon + found.shmem))));
    }
};

} // namespace cgp
