#include "model/limits.hpp"

#include "base/text.hpp"
#include "model/error.hpp"
#include "model/size.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace cgp {
namespace {

const LimitRow &checked_key(uint32_t key, uint64_t qualifier) {
    if (limit_name(key) == nullptr)
        throw invalid("the limit key", std::to_string(key), "is not known to this library",
                      "use a CGP_LIMIT_* constant, or upgrade libcgplugin");
    const LimitRow &row = limit_row(key);
    const auto refuse = [&](const char *advice) {
        return invalid("the qualifier", std::to_string(qualifier),
                       fmt::format("does not suit {}", row.name), advice);
    };
    if (row.qualifier == LimitQualifier::none && qualifier != 0)
        throw refuse("pass 0");
    if (row.qualifier == LimitQualifier::page_size &&
        (qualifier < 4 * KiB || !std::has_single_bit(qualifier)))
        throw refuse("pass the huge page size in bytes");
    if (row.qualifier == LimitQualifier::disk &&
        (qualifier >> 32 == 0 || qualifier >> 32 > 4095 || (qualifier & UINT32_MAX) >= MiB))
        throw refuse("pass the disk's major * 2^32 + minor");
    return row;
}

// The share of one CPU that a quota gives.
double cpu_share(const Limits &limits) {
    return static_cast<double>(limits.get(CGP_LIMIT_CPU_QUOTA_USEC).value_or(CGP_UNLIMITED)) /
           static_cast<double>(limits.get(CGP_LIMIT_CPU_PERIOD_USEC).value_or(1));
}

} // namespace

const char *limit_name(uint32_t key) {
    return key >= 1 && key <= std::size(limit_table) ? limit_row(key).name : nullptr;
}

LimitKeys limit_keys(std::span<const uint32_t> keys) {
    LimitKeys known;
    for (const uint32_t key : keys)
        if (limit_name(key) != nullptr)
            known.set(key);
    return known;
}

uint32_t controllers_of(const LimitKeys &keys) {
    uint32_t controllers = 0;
    for (const LimitRow &row : limit_table)
        controllers |= keys[row.key] ? row.controller : 0;
    return controllers;
}

void Limits::set(uint32_t key, uint64_t qualifier, uint64_t value) {
    const LimitRow &row = checked_key(key, qualifier);
    if (value != CGP_UNLIMITED && row.kind == LimitKind::list)
        throw invalid(row.name, std::to_string(value), "is a number where a list belongs",
                      "use cgp_limits_set_text");
    if (value != CGP_UNLIMITED && (value < row.least || value > row.most))
        throw invalid(row.name, std::to_string(value), "is out of range",
                      fmt::format("give {} to {}", row.least, row.most));
    put({key, qualifier, value});
}

void Limits::set_text(uint32_t key, uint64_t qualifier, std::string_view text) {
    const LimitRow &row = checked_key(key, qualifier);
    const std::string word = lowercase(trim(text).substr(0, 16));
    if (word == "max" || word == "unlimited") {
        set(key, qualifier, CGP_UNLIMITED);
    } else if (row.kind == LimitKind::size) {
        set(key, qualifier, parse_size(text));
    } else if (row.kind == LimitKind::list) {
        const IdSet ids = IdSet::parse(text);
        if (ids.empty())
            throw invalid(row.name, text, "is empty, and nothing can run on nothing",
                          "name at least one, or give max for all of the parent's");
        record(key, ids);
    } else if (const auto number = parse_number(text); number && *number != CGP_UNLIMITED) {
        set(key, qualifier, *number);
    } else {
        throw invalid(row.name, text, "is not a whole number",
                      fmt::format("give {} to {}, or max", row.least, row.most));
    }
}

void Limits::record(uint32_t key, std::optional<uint64_t> value, uint64_t qualifier) {
    if (value)
        put({key, qualifier, *value});
}

void Limits::record(uint32_t key, const IdSet &ids) {
    put({key, 0, ids.empty() ? CGP_UNLIMITED : ids.size(), ids.str()});
}

void Limits::keep(const LimitKeys &keys) {
    std::erase_if(entries_, [&](const Entry &entry) { return !keys[entry.key]; });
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

LimitKeys Limits::keys() const {
    LimitKeys present;
    for (const Entry &entry : entries_)
        present.set(entry.key);
    return present;
}

uint32_t Limits::controllers() const {
    uint32_t controllers = 0;
    for (const Entry &entry : entries_)
        controllers |= limit_row(entry.key).controller;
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
        const LimitRow &row = limit_row(entry.key);
        const Entry *own = find(entry.key, entry.qualifier);
        // A quota means nothing without its period, and has been dealt with.
        const bool caps = row.role == ceiling && entry.key != CGP_LIMIT_CPU_QUOTA_USEC;
        const bool binds =
            own == nullptr ? caps || row.kind == LimitKind::list : caps && entry.value < own->value;
        if (binds)
            put(entry);
    }
}

std::optional<uint64_t> parse_kernel_limit(std::string_view text) {
    text = trim(text);
    if (text == "max" || text == "-1")
        return CGP_UNLIMITED;
    const auto value = parse_number(text);
    return value && *value >= uint64_t{1} << 62 ? CGP_UNLIMITED : value;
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
