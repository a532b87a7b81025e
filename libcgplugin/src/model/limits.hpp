// A set of limits, checked as each is added.
#pragma once

#include "model/ids.hpp"
#include "model/limit_table.hpp"

#include <bitset>
#include <optional>
#include <span>

namespace cgp {

// nullptr for a key that is not known.
const char *limit_name(uint32_t key);

constexpr uint64_t default_weight = 100;
constexpr uint64_t default_cpu_period_usec = 100000;

// A set of CGP_LIMIT_*.
using LimitKeys = std::bitset<std::size(limit_table) + 1>;
inline constexpr LimitKeys all_limit_keys(UINT64_MAX);
// Without those that are not known.
LimitKeys limit_keys(std::span<const uint32_t> keys);
inline LimitKeys limit_keys(std::initializer_list<uint32_t> keys) {
    return limit_keys(std::span(keys.begin(), keys.end()));
}
uint32_t controllers_of(const LimitKeys &keys);

class Limits {
public:
    struct Entry {
        uint32_t key = 0;
        uint64_t qualifier = 0;
        uint64_t value = 0; // for a list, its length
        std::string list;
    };

    void set(uint32_t key, uint64_t qualifier, uint64_t value);
    void set_text(uint32_t key, uint64_t qualifier, std::string_view text);
    // What the kernel reports, unchecked; nothing if it reports nothing.
    void record(uint32_t key, std::optional<uint64_t> value, uint64_t qualifier = 0);
    void record(uint32_t key, const IdSet &ids);
    void keep(const LimitKeys &keys);

    const Entry *find(uint32_t key, uint64_t qualifier = 0) const;
    std::optional<uint64_t> get(uint32_t key, uint64_t qualifier = 0) const;
    const std::vector<Entry> &entries() const { return entries_; }
    LimitKeys keys() const;
    // The controllers that these limits need.
    uint32_t controllers() const;
    // Lowers each ceiling to an ancestor's.
    void tighten(const Limits &ancestor);

private:
    void put(Entry entry);
    std::vector<Entry> entries_;
};

// A limit as the kernel prints it: "max", -1 and v1's page-rounded maximum are CGP_UNLIMITED.
std::optional<uint64_t> parse_kernel_limit(std::string_view text);
// A disk's qualifier as the kernel writes it, "8:0", and back.
std::string format_disk(uint64_t qualifier);
std::optional<uint64_t> parse_disk(std::string_view text);

} // namespace cgp
