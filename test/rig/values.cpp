#include "rig/values.hpp"

#include <algorithm>
#include <ostream>

namespace rig {

Result::Result(int returned, cgp_error *error) : code(returned) {
    const adapter::Handle<cgp_error, cgp_error_free> owner(error);
    if ((code == CGP_OK) != (error == nullptr))
        throw std::logic_error("an error must come with failure, and only then");
    if (code == CGP_OK)
        return;
    number = cgp_error_errno(error);
    message = cgp_error_message(error);
    path = cgp_error_path(error);
    value = cgp_error_value(error);
    advice = cgp_error_advice(error);
    if (cgp_error_code(error) != code)
        throw std::logic_error("the error's code is not the one returned: " + message);
    if (says("\n") || advice.empty() || !says(advice))
        throw std::logic_error("an error must be one line that says what to do: " + message);
}

std::ostream &operator<<(std::ostream &stream, const Result &result) {
    return stream << result.code << " (" << (result == CGP_OK ? "success" : result.message) << ")";
}

Limits::Limits() : Shared(make<adapter::Limits>(cgp_limits_new)) {}

Limits::Limits(std::initializer_list<Limit> limits) : Limits() {
    for (const Limit &limit : limits)
        call(cgp_limits_set_text, *this, limit.key, limit.qualifier, limit.text.c_str());
}

bool Limits::has(uint32_t key, uint64_t qualifier) const {
    uint64_t value = 0;
    return cgp_limits_get(*this, key, qualifier, &value) == CGP_OK;
}

uint64_t Limits::at(uint32_t key, uint64_t qualifier) const {
    uint64_t value = 0;
    if (cgp_limits_get(*this, key, qualifier, &value) != CGP_OK)
        throw std::runtime_error(std::string(cgp_limit_name(key)) + " is absent");
    return value;
}

std::string Limits::list(uint32_t key) const {
    const char *text = cgp_limits_get_list(*this, key);
    return text != nullptr ? text : "(no list)";
}

Policy::Policy(uint32_t default_action, const std::vector<std::string> &rules)
    : Shared(make<adapter::Devices>(cgp_devices_new, default_action)) {
    for (const std::string &rule : rules) {
        const uint32_t action = rule.starts_with("allow ") ? CGP_DEVICES_ALLOW : CGP_DEVICES_DENY;
        call(cgp_devices_add, *this, action, rule.substr(rule.find(' ') + 1).c_str());
    }
}

Sample::Sample(const cgp_stats *stats) {
    for (uint32_t key = 0; key == 0 || cgp_stat_name(key) != nullptr; key++) {
        values_.push_back(adapter::statistic(stats, key));
        qualities_.push_back(cgp_stats_quality(stats, key));
        if (has(key) == (qualities_.back() == CGP_QUALITY_ABSENT))
            throw std::logic_error("a statistic and its quality must be absent together");
    }
}

uint64_t Sample::at(uint32_t key) const {
    const std::optional<uint64_t> value = values_.at(key);
    if (!value)
        throw std::runtime_error(std::string(cgp_stat_name(key)) + " is absent");
    return *value;
}

Verdict::Verdict(const cgp_verdict *verdict)
    : code(cgp_verdict_code(verdict)), name(cgp_verdict_name(verdict)),
      sentence(cgp_verdict_sentence(verdict)), group(cgp_verdict_group(verdict)),
      certain(cgp_verdict_certain(verdict) != 0) {}

std::ostream &operator<<(std::ostream &stream, const Verdict &verdict) {
    return stream << verdict.name << " (" << verdict.sentence << ")";
}

std::ostream &operator<<(std::ostream &stream, const Between &range) {
    return stream << "[" << range.low << ", " << range.high << "]";
}

Between about(uint64_t bytes) {
    const uint64_t margin = std::max(bytes / 10, 16 * MiB);
    return {bytes - std::min(bytes, margin), bytes + margin};
}

} // namespace rig
