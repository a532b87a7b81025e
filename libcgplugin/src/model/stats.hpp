// One sample of a group. A statistic is present or absent.
#pragma once

#include <cgplugin/cgplugin.h>

#include <array>
#include <optional>

namespace cgp {

// nullptr for one that is not known.
const char *stat_name(uint32_t key);
const char *quality_name(uint32_t quality);

class Stats {
public:
    static constexpr uint32_t last_key = CGP_STAT_DYING_GROUPS;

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
    void keep(uint32_t what);
    uint32_t quality(uint32_t key) const { return key <= last_key ? qualities_.at(key) : 0; }
    std::optional<uint64_t> get(uint32_t key) const {
        return quality(key) != CGP_QUALITY_ABSENT ? std::optional(values_.at(key)) : std::nullopt;
    }

private:
    std::array<uint64_t, last_key + 1> values_{};
    std::array<uint8_t, last_key + 1> qualities_{};
};

// What a backend reads: the statistics, and the evidence that the own peak is estimated from.
struct Sample : Stats {
    std::optional<uint64_t> huge_faults; // faults served with a transparent huge page
    uint64_t reclaims = 0;               // grows whenever a limit forces cache out
    uint64_t charges = 0;                // times that a page was charged; v1 only
    uint64_t socket_bytes = 0;

    // On both versions `anon` includes transparent huge pages, and `file` includes `shmem`.
    void set_memory(uint64_t anon, uint64_t shmem, uint64_t file) {
        set(CGP_STAT_MEMORY_ANON_BYTES, anon);
        set(CGP_STAT_MEMORY_SHMEM_BYTES, shmem);
        set(CGP_STAT_MEMORY_OWN_BYTES, anon + shmem);
        set(CGP_STAT_MEMORY_CACHE_BYTES, file > shmem ? file - shmem : 0);
    }
};

} // namespace cgp
