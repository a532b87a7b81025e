#include "rules/section.hpp"

#include "common/handles.hpp"
#include "common/text.hpp"
#include "rules/words.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>

namespace pbs {
namespace {

using cgp::json::Value;

bool matches_any(const std::vector<std::string> &patterns, const std::string &subject) {
    return std::any_of(patterns.begin(), patterns.end(), [&](const std::string &pattern) {
        return fnmatch(pattern.c_str(), subject.c_str(), FNM_NOESCAPE) == 0;
    });
}

// A host that has its full domain name also goes by its short one.
bool matches_host(const std::vector<std::string> &patterns, const std::string &host) {
    return matches_any(patterns, host) || matches_any(patterns, std::string(short_name(host)));
}

} // namespace

Section::Section(const Value *object, std::string name, const Host &host, Config &config)
    : object_(object), name_(std::move(name)), host_(host), config_(config) {
    if (object_ && !object_->is_object())
        object_->fail("write an object, in braces");
}

const Value *Section::take(std::string_view key) {
    known_.push_back(key);
    return object_ ? object_->find(key) : nullptr;
}

bool Section::boolean(const Value &value) const {
    const size_t colon = value.is_string() ? value.string().find(':') : std::string::npos;
    if (colon == std::string::npos)
        return value.boolean();

    const std::string_view condition = value.string();
    const auto words = split(condition.substr(0, colon), ' ');
    const auto word_is = [&](size_t index, std::string_view expected) {
        return index < words.size() && cgp::equal_ignoring_case(words[index], expected);
    };
    const bool negated = word_is(1, "not");
    if (!(word_is(0, "host") || word_is(0, "vntype")) || words.size() != (negated ? 3U : 2U) ||
        !word_is(words.size() - 1, "in"))
        value.fail("start a condition with \"host in:\", \"host not in:\", \"vntype in:\" or "
                   "\"vntype not in:\"");
    const auto patterns = split(condition.substr(colon + 1), ',');
    return (word_is(0, "host") ? matches_host(patterns, host_.name)
                               : matches_any(patterns, host_.vntype)) != negated;
}

// Empty for an empty list.
std::optional<bool> Section::listed(std::string_view key) {
    const Value *value = take(key);
    std::vector<std::string> patterns;
    for (const std::string &item : value ? value->strings() : std::vector<std::string>())
        for (std::string &pattern : split(item, ','))
            patterns.push_back(std::move(pattern));
    if (patterns.empty())
        return std::nullopt;
    resolve(key, patterns);
    return key.ends_with("hosts") ? matches_host(patterns, host_.name)
                                  : matches_any(patterns, host_.vntype);
}

bool Section::enabled(bool fallback, bool parent_enabled) {
    const Value *value = take("enabled");
    bool result = value ? boolean(*value) : fallback;
    if (listed("exclude_vntypes").value_or(false))
        result = false;
    if (listed("exclude_hosts").value_or(false))
        result = false;
    if (listed("include_hosts").value_or(false))
        result = true;
    if (!listed("run_only_on_hosts").value_or(true))
        result = false;
    return resolve("enabled", result && parent_enabled);
}

bool Section::flag(std::string_view key, bool fallback) {
    const Value *value = take(key);
    return resolve(key, value ? boolean(*value) : fallback);
}

int64_t Section::integer(std::string_view key, int64_t fallback, int64_t min, int64_t max) {
    const Value *value = take(key);
    return resolve(key, value ? value->integer(min, max) : fallback);
}

double Section::number(std::string_view key, double fallback, double min, double max) {
    const Value *value = take(key);
    return resolve(key, value ? value->number(min, max) : fallback);
}

uint32_t Section::milliseconds(std::string_view key, double fallback_seconds, double min_seconds) {
    constexpr double one_day = 86400;
    return static_cast<uint32_t>(number(key, fallback_seconds, min_seconds, one_day) * 1000);
}

uint64_t Section::size(std::string_view key) {
    uint64_t bytes = 0;
    if (const Value *value = take(key)) {
        const std::string &text = value->string();
        try {
            bytes = parse_size(text);
        } catch (const cgp::Error &failure) {
            value->fail(failure.what());
        }
    }
    resolve(key, static_cast<int64_t>(bytes));
    return bytes;
}

std::string Section::text(std::string_view key, std::string_view fallback) {
    const Value *value = take(key);
    return resolve(key, std::string(value ? cgp::trim(value->string()) : fallback));
}

std::string Section::absolute_path(std::string_view key) {
    const Value *value = take(key);
    if (!value)
        return {};
    const std::string path(cgp::trim(value->string()));
    if (!path.starts_with('/') || path.find('\0') != std::string::npos)
        value->fail("write an absolute path");
    return resolve(key, path);
}

void Section::warn(std::string_view key, std::string_view text) {
    if (has(key))
        config_.warnings.push_back(fmt::format("{} {}", object_->at(key).where(), text));
}

void Section::warn_v1_only(std::string_view key, std::string_view consequence) {
    if (has(key))
        config_.v2_warnings.push_back(fmt::format("{} has no meaning on cgroup v2: {}",
                                                  object_->at(key).where(), consequence));
}

void Section::warn_of_unknown_keys() {
    if (!object_)
        return;
    for (const Value *value : object_->unknown_keys(known_))
        config_.warnings.push_back(
            fmt::format("{} is an unknown key, and is ignored", value->where()));
}

} // namespace pbs
