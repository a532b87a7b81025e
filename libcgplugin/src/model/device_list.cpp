#include "model/device_list.hpp"

#include "base/text.hpp"
#include "model/error.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace cgp {
namespace {

using Rules = std::vector<DeviceRule>;
using Exceptions = std::vector<DevicePolicy::Exception>;

constexpr uint32_t any = DeviceRule::any;
constexpr size_t most_entries = 4096;
constexpr uint32_t spelled_majors = 512; // no driver can register a higher one
constexpr uint32_t spelled_minors = 256;

// One entry for each set of devices, as the kernel keeps them.
Rules merged(const Rules &rules) {
    std::map<std::tuple<char, uint32_t, uint32_t>, uint32_t> access;
    for (const DeviceRule &rule : rules)
        if (rule.access != 0)
            access[{rule.type, rule.major, rule.minor}] |= rule.access;
    Rules result;
    result.reserve(access.size());
    for (const auto &[key, bits] : access)
        result.push_back({std::get<0>(key), std::get<1>(key), std::get<2>(key), bits});
    return result;
}

Rules rules_of(const Exceptions &exceptions) {
    Rules rules;
    for (const auto &exception : exceptions)
        rules.push_back(exception.rule);
    return rules;
}

// Allow-everything exceptions with the denials as holes: default-allow, written as default-deny.
Exceptions as_allowances(const DevicePolicy &policy) {
    if (!policy.allow_by_default())
        return policy.exceptions();
    Exceptions result{{{.type = 'b'}, {}}, {{.type = 'c'}, {}}};
    for (const auto &[rule, holes] : policy.exceptions()) {
        result.at(rule.type == 'b' ? 0 : 1).holes.push_back(rule);
        // What a hole gives back is allowed, except where some exception still denies it.
        for (const DeviceRule &hole : holes) {
            DevicePolicy::Exception back{{hole.type, hole.major, hole.minor, DeviceRule::all}, {}};
            for (const auto &other : policy.exceptions()) {
                DeviceRule denied = other.rule;
                for (const DeviceRule &other_hole : other.holes)
                    if (other_hole.covers(hole))
                        denied.access &= ~other_hole.access;
                if (denied.access != 0 && denied.overlaps(hole))
                    back.holes.push_back(denied);
            }
            result.push_back(std::move(back));
        }
    }
    return result;
}

// Default-deny as default-allow, if each type is either closed or open but for its holes.
std::optional<Rules> as_denials(const DevicePolicy &policy) {
    Rules denials;
    for (const char type : {'b', 'c'}) {
        const DeviceRule whole{.type = type};
        const Exceptions &all = policy.exceptions();
        const auto open =
            std::find_if(all.begin(), all.end(), [&](auto &e) { return e.rule == whole; });
        const Rules closed = open == all.end() ? Rules{whole} : open->holes;
        // Nothing that another exception allows may be lost.
        for (const auto &other : all) {
            for (DeviceRule denial : closed) {
                for (const DeviceRule &hole : other.holes)
                    if (hole.covers({type, std::min(denial.major, other.rule.major),
                                     std::min(denial.minor, other.rule.minor)}))
                        denial.access &= ~hole.access;
                if (denial.overlaps(other.rule) && (denial.access & other.rule.access) != 0)
                    return std::nullopt;
            }
        }
        denials.insert(denials.end(), closed.begin(), closed.end());
    }
    return merged(denials);
}

void spell_out(DeviceRule rule, const Rules &all_holes, const Rules &present, Rules &out) {
    for (const DeviceRule &hole : all_holes)
        if (hole.covers(rule))
            rule.access &= ~hole.access;
    Rules holes;
    for (const DeviceRule &hole : all_holes)
        if (hole.overlaps(rule) && (hole.access & rule.access) != 0)
            holes.push_back(hole);
    if (out.size() > most_entries)
        throw Error(CGP_E_UNSUPPORTED,
                    "cgroup v1 cannot cut these holes in a device wildcard within 4096 rules",
                    "list the allowed devices instead of the wildcard, or use cgroup v2");
    if (holes.empty()) {
        out.push_back(rule);
        return;
    }

    const bool by_major = rule.major == any;
    uint32_t DeviceRule::*const number = by_major ? &DeviceRule::major : &DeviceRule::minor;
    std::set<uint32_t> values;
    for (uint32_t value = 0; value < (by_major ? spelled_majors : spelled_minors); ++value)
        values.insert(value);
    for (const Rules *rules : {&present, &all_holes})
        for (const DeviceRule &known : *rules)
            if (rule.overlaps(known) && known.*number != any)
                values.insert(known.*number);
    for (const uint32_t value : values) {
        rule.*number = value;
        spell_out(rule, holes, present, out);
    }
}

} // namespace

DeviceList flatten(const DevicePolicy &policy, bool may_allow, const Rules &present) {
    const Exceptions &exceptions = policy.exceptions();
    const bool plain = std::all_of(exceptions.begin(), exceptions.end(),
                                   [](const auto &exception) { return exception.holes.empty(); });
    if (plain && (may_allow || !policy.allow_by_default()))
        return {policy.allow_by_default(), rules_of(exceptions)};
    if (may_allow && !policy.allow_by_default())
        if (auto denials = as_denials(policy))
            return {true, std::move(*denials)};
    Rules spelled;
    for (const auto &[rule, holes] : as_allowances(policy))
        spell_out(rule, holes, present, spelled);
    return {false, merged(spelled)};
}

Rules intersect(const Rules &own, const Rules &parent) {
    Rules both;
    for (const DeviceRule &a : own)
        for (const DeviceRule &b : parent)
            if (a.overlaps(b))
                both.push_back({a.type, std::min(a.major, b.major), std::min(a.minor, b.minor),
                                a.access & b.access});
    return merged(both);
}

Rules difference(const Rules &from, const Rules &without) {
    Rules result;
    for (DeviceRule rule : from) {
        for (const DeviceRule &other : without)
            if (other.same_devices(rule))
                rule.access &= ~other.access;
        if (rule.access != 0)
            result.push_back(rule);
    }
    return result;
}

DeviceList parse_device_list(std::string_view text) {
    DeviceList list{.allow_by_default = false};
    for (const auto line : split(text, "\n")) {
        const DeviceRule rule = DeviceRule::parse(line);
        if (rule.type == 'a')
            return {};
        list.exceptions.push_back(rule);
    }
    return list;
}

} // namespace cgp
