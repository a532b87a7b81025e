#include "model/limits.hpp"

#include "model/error.hpp"
#include "model/size.hpp"
#include "model/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

namespace cgp {
namespace {

enum class Kind { size, number, list };
enum class Qualifier { none, page_size, disk };

struct Key {
    const char *name;
    uint32_t controller;
    Kind kind;
    bool ceiling; // an ancestor's value binds its descendants
    uint64_t least = 0;
    uint64_t most = (uint64_t{1} << 63) - 1;
    Qualifier qualifier = Qualifier::none;
};

constexpr uint64_t any = Key{}.most;
constexpr uint64_t most_iops = UINT32_MAX - 1;

// In the order of CGP_LIMIT_*. The ranges are the kernel's.
constexpr std::array<Key, CGP_LIMIT_IO_WRITE_IOPS> keys{{
    {"memory_max_bytes", CGP_CONTROLLER_MEMORY, Kind::size, true},
    {"memory_high_bytes", CGP_CONTROLLER_MEMORY, Kind::size, true},
    {"memory_low_bytes", CGP_CONTROLLER_MEMORY, Kind::size, false},
    {"swap_max_bytes", CGP_CONTROLLER_MEMORY, Kind::size, true},
    {"swappiness", CGP_CONTROLLER_MEMORY, Kind::number, false, 0, 200},
    {"oom_kill_all", CGP_CONTROLLER_MEMORY, Kind::number, false, 0, 1},
    {"cpus", CGP_CONTROLLER_CPUSET, Kind::list, false},
    {"mems", CGP_CONTROLLER_CPUSET, Kind::list, false},
    {"cpu_weight", CGP_CONTROLLER_CPU, Kind::number, false, 1, 10000},
    {"cpu_quota_usec", CGP_CONTROLLER_CPU, Kind::number, false, 1000, (uint64_t{1} << 44) - 1},
    {"cpu_period_usec", CGP_CONTROLLER_CPU, Kind::number, false, 1000, 1000000},
    {"pids_max", CGP_CONTROLLER_PIDS, Kind::number, true, 0, 4 * MiB},
    {"hugetlb_max_bytes", CGP_CONTROLLER_HUGETLB, Kind::size, true, 0, any, Qualifier::page_size},
    {"io_weight", CGP_CONTROLLER_IO, Kind::number, false, 1, 10000},
    {"io_read_bps", CGP_CONTROLLER_IO, Kind::size, true, 2, any, Qualifier::disk},
    {"io_write_bps", CGP_CONTROLLER_IO, Kind::size, true, 2, any, Qualifier::disk},
    {"io_read_iops", CGP_CONTROLLER_IO, Kind::number, true, 2, most_iops, Qualifier::disk},
    {"io_write_iops", CGP_CONTROLLER_IO, Kind::number, true, 2, most_iops, Qualifier::disk},
}};

const Key &checked_key(uint32_t key, uint64_t qualifier) {
    if (limit_name(key) == nullptr)
        throw invalid("the limit key", std::to_string(key), "is not known to this library",
                      "use a CGP_LIMIT_* constant, or upgrade libcgplugin");
    const Key &about = keys.at(key - 1);
    const auto refuse = [&](const char *advice) {
        return invalid("the qualifier", std::to_string(qualifier),
                       fmt::format("does not suit {}", about.name), advice);
    };
    if (about.qualifier == Qualifier::none && qualifier != 0)
        throw refuse("pass 0");
    if (about.qualifier == Qualifier::page_size &&
        (qualifier < 4 * KiB || !std::has_single_bit(qualifier)))
        throw refuse("pass the huge page size in bytes");
    if (about.qualifier == Qualifier::disk &&
        (qualifier >> 32 == 0 || qualifier >> 32 > 4095 || (qualifier & UINT32_MAX) >= MiB))
        throw refuse("pass the disk's major * 2^32 + minor");
    return about;
}

// The share of one CPU that a quota gives.
double cpu_share(const Limits &limits) {
    return static_cast<double>(limits.get(CGP_LIMIT_CPU_QUOTA_USEC).value_or(CGP_UNLIMITED)) /
           static_cast<double>(limits.get(CGP_LIMIT_CPU_PERIOD_USEC).value_or(1));
}

} // namespace

const char *limit_name(uint32_t key) {
    return key >= 1 && key <= keys.size() ? keys.at(key - 1).name : nullptr;
}

uint32_t controller_of_limit(uint32_t key) {
    return keys.at(key - 1).controller;
}

void Limits::set(uint32_t key, uint64_t qualifier, uint64_t value) {
    const Key &about = checked_key(key, qualifier);
    if (value != CGP_UNLIMITED && about.kind == Kind::list)
        throw invalid(about.name, std::to_string(value), "is a number where a list belongs",
                      "use cgp_limits_set_text");
    if (value != CGP_UNLIMITED && (value < about.least || value > about.most))
        throw invalid(about.name, std::to_string(value), "is out of range",
                      fmt::format("give {} to {}", about.least, about.most));
    put({key, qualifier, value});
}

void Limits::set_text(uint32_t key, uint64_t qualifier, std::string_view text) {
    const Key &about = checked_key(key, qualifier);
    const std::string word = lowercase(trim(text).substr(0, 16));
    if (word == "max" || word == "unlimited") {
        set(key, qualifier, CGP_UNLIMITED);
    } else if (about.kind == Kind::size) {
        set(key, qualifier, parse_size(text));
    } else if (about.kind == Kind::list) {
        const IdSet ids = IdSet::parse(text);
        if (ids.empty())
            throw invalid(about.name, text, "is empty, and nothing can run on nothing",
                          "name at least one, or give max for all of the parent's");
        record(key, ids);
    } else if (const auto number = parse_number(text); number && *number != CGP_UNLIMITED) {
        set(key, qualifier, *number);
    } else {
        throw invalid(about.name, text, "is not a whole number",
                      fmt::format("give {} to {}, or max", about.least, about.most));
    }
}

void Limits::record(uint32_t key, std::optional<uint64_t> value, uint64_t qualifier) {
    if (value)
        put({key, qualifier, *value});
}

void Limits::record(uint32_t key, const IdSet &ids) {
    put({key, 0, ids.empty() ? CGP_UNLIMITED : ids.size(), ids.str()});
}

void Limits::erase(uint32_t key) {
    std::erase_if(entries_, [&](const Entry &entry) { return entry.key == key; });
}

void Limits::put(Entry entry) {
    for (Entry &old : entries_) {
        if (old.key == entry.key && old.qualifier == entry.qualifier) {
            old = std::move(entry);
            return;
        }
    }
    entries_.push_back(std::move(entry));
}

const Limits::Entry *Limits::find(uint32_t key, uint64_t qualifier) const {
    for (const Entry &entry : entries_)
        if (entry.key == key && entry.qualifier == qualifier)
            return &entry;
    return nullptr;
}

std::optional<uint64_t> Limits::get(uint32_t key, uint64_t qualifier) const {
    const Entry *entry = find(key, qualifier);
    return entry != nullptr ? std::optional(entry->value) : std::nullopt;
}

uint32_t Limits::controllers() const {
    uint32_t controllers = 0;
    for (const Entry &entry : entries_)
        controllers |= controller_of_limit(entry.key);
    return controllers;
}

void Limits::tighten(const Limits &ancestor) {
    const auto quota = ancestor.get(CGP_LIMIT_CPU_QUOTA_USEC);
    if (quota && (!get(CGP_LIMIT_CPU_QUOTA_USEC) ||
                  (*quota != CGP_UNLIMITED && cpu_share(ancestor) < cpu_share(*this)))) {
        record(CGP_LIMIT_CPU_QUOTA_USEC, quota);
        record(CGP_LIMIT_CPU_PERIOD_USEC, ancestor.get(CGP_LIMIT_CPU_PERIOD_USEC));
    }
    for (const Entry &entry : ancestor.entries_) {
        const Key &about = keys.at(entry.key - 1);
        const Entry *own = find(entry.key, entry.qualifier);
        const bool binds = own == nullptr ? about.ceiling || about.kind == Kind::list
                                          : about.ceiling && entry.value < own->value;
        if (binds)
            put(entry);
    }
}

std::string format_disk(uint64_t qualifier) {
    return fmt::format("{}:{}", qualifier >> 32, qualifier & UINT32_MAX);
}

std::optional<uint64_t> parse_disk(std::string_view text) {
    const auto parts = split(text, ":");
    const auto major = parts.size() == 2 ? parse_number(parts[0]) : std::nullopt;
    const auto minor = parts.size() == 2 ? parse_number(parts[1]) : std::nullopt;
    if (!major || !minor)
        return std::nullopt;
    return *major << 32 | *minor;
}

} // namespace cgp
