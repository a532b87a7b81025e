#include "model/device_policy.hpp"

#include "base/text.hpp"
#include "model/error.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cgp {
namespace {

constexpr const char *rule_advice = "write it like \"c 1:5 rw\" or \"/dev/nvidia0 rwm\"";
// Keeps the filter within what a jump can span.
constexpr size_t most_holes = 3000;

std::optional<uint32_t> parse_device_number(std::string_view text, uint32_t limit) {
    if (text == "*")
        return DeviceRule::any;
    const auto number = parse_number(text);
    return number && *number < limit ? std::optional<uint32_t>(*number) : std::nullopt;
}

std::string number_text(uint32_t number) {
    return number == DeviceRule::any ? "*" : std::to_string(number);
}

// Takes `rule`'s access from every entry of `rules` that it covers.
void subtract(std::vector<DeviceRule> &rules, const DeviceRule &rule) {
    for (DeviceRule &entry : rules)
        if (rule.covers(entry))
            entry.access &= ~rule.access;
    std::erase_if(rules, [](const DeviceRule &entry) { return entry.access == 0; });
}

// By doubling: a reserve of the exact size would copy the list for every rule.
template <class T>
void make_room(std::vector<T> &items, size_t more) {
    if (items.capacity() < items.size() + more)
        items.reserve(2 * items.size() + more);
}

} // namespace

uint32_t DeviceRule::parse_access(std::string_view text) {
    uint32_t access = 0;
    for (const char letter : lowercase(text)) {
        const size_t bit = std::string_view("mrw").find(letter);
        if (bit == std::string_view::npos)
            throw invalid("the device access", text, "holds a letter other than r, w and m",
                          rule_advice);
        access |= 1U << bit;
    }
    return access;
}

DeviceRule DeviceRule::parse(std::string_view text) {
    const auto refuse = [&](const char *why) {
        return invalid("the device rule", text, why, rule_advice);
    };
    if (text.size() > 100)
        throw refuse("is longer than 100 characters");
    const auto words = split(text);
    const std::string type = words.empty() ? "" : lowercase(words[0]);
    if (type != "a" && type != "b" && type != "c")
        throw refuse("does not start with the type a, b or c");
    if (words.size() == 1 && type == "a")
        return {.type = 'a'};
    const size_t colon = words.size() < 2 ? std::string_view::npos : words[1].find(':');
    if (colon == std::string_view::npos || words.size() > 3)
        throw refuse("is not TYPE MAJOR:MINOR ACCESS");
    const auto major = parse_device_number(words[1].substr(0, colon), 1U << 12);
    const auto minor = parse_device_number(words[1].substr(colon + 1), 1U << 20);
    if (!major || !minor)
        throw refuse("needs a major below 4096 and a minor below 1048576, or * for any");
    return {type[0], *major, *minor, words.size() == 3 ? parse_access(words[2]) : all};
}

std::string DeviceRule::str() const {
    return fmt::format("{} {}:{} {}{}{}", type, number_text(major), number_text(minor),
                       (access & read) != 0 ? "r" : "", (access & write) != 0 ? "w" : "",
                       (access & mknod) != 0 ? "m" : "");
}

bool DeviceRule::same_devices(const DeviceRule &other) const {
    return type == other.type && major == other.major && minor == other.minor;
}

bool DeviceRule::covers(const DeviceRule &other) const {
    return type == other.type && (major == any || major == other.major) &&
           (minor == any || minor == other.minor);
}

bool DeviceRule::overlaps(const DeviceRule &other) const {
    return type == other.type && (major == any || other.major == any || major == other.major) &&
           (minor == any || other.minor == any || minor == other.minor);
}

std::vector<std::string> texts_of(const std::vector<DeviceRule> &rules) {
    std::vector<std::string> texts;
    texts.reserve(rules.size());
    for (const DeviceRule &rule : rules)
        texts.push_back(rule.str());
    return texts;
}

std::vector<DeviceRule> parse_rules(const std::vector<std::string> &texts) {
    std::vector<DeviceRule> rules;
    rules.reserve(texts.size());
    for (const std::string &text : texts)
        rules.push_back(DeviceRule::parse(text));
    return rules;
}

void DevicePolicy::add(bool allow, DeviceRule rule) {
    if (rule_count_ >= most_rules || hole_count_ > most_holes)
        throw invalid("the device rule", rule.str(),
                      "is one too many: a policy holds 2048 rules and 3000 holes in wildcards",
                      "cover more devices with each rule");
    // Room first, so that a failed allocation cannot leave half a rule.
    make_room(exceptions_, 2);
    for (Exception &exception : exceptions_)
        if (exception.rule.major == DeviceRule::any || exception.rule.minor == DeviceRule::any)
            make_room(exception.holes, 1);

    ++rule_count_;
    const char wanted = rule.type;
    for (const char type : {'b', 'c'}) {
        rule.type = type;
        if (wanted != 'a' && wanted != type)
            continue;
        if (allow == allow_by_default_)
            cut(rule);
        else
            add_exception(rule);
    }
}

void DevicePolicy::add_exception(const DeviceRule &rule) {
    bool merged = false;
    for (Exception &exception : exceptions_) {
        if (!exception.holes.empty())
            subtract(exception.holes, rule);
        // The kernel merges exceptions for the same devices, which matters under default-deny.
        if (exception.rule.same_devices(rule)) {
            exception.rule.access |= rule.access;
            merged = true;
        }
    }
    if (!merged)
        exceptions_.push_back({rule, {}});
}

void DevicePolicy::cut(const DeviceRule &rule) {
    for (auto &[wide, holes] : exceptions_) {
        if (!rule.overlaps(wide) || (rule.access & wide.access) == 0)
            continue;
        subtract(holes, rule);
        if (rule.covers(wide)) {
            wide.access &= ~rule.access;
            continue;
        }
        holes.push_back({rule.type, std::min(rule.major, wide.major),
                         std::min(rule.minor, wide.minor), rule.access & wide.access});
        ++hole_count_;
    }
    std::erase_if(exceptions_, [](const Exception &entry) { return entry.rule.access == 0; });
}

bool DevicePolicy::allows(const DeviceRule &request) const {
    for (const auto &[rule, holes] : exceptions_) {
        if (!rule.covers(request))
            continue;
        uint32_t access = rule.access;
        for (const DeviceRule &hole : holes)
            if (hole.covers(request))
                access &= ~hole.access;
        if (allow_by_default_ && (request.access & access) != 0)
            return false;
        if (!allow_by_default_ && access != 0 && (request.access & ~access) == 0)
            return true;
    }
    return allow_by_default_;
}

} // namespace cgp
