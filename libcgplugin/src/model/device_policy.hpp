// Which devices a group may use: a default, and exceptions that decide as the v1 kernel's do.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cgp {

struct DeviceRule {
    static constexpr uint32_t any = UINT32_MAX;
    // The kernel's values, as a filter sees them.
    enum Access : uint32_t { mknod = 1, read = 2, write = 4, all = 7 };

    char type = 'c'; // 'b' or 'c'; 'a' for both, until the rule joins a policy
    uint32_t major = any;
    uint32_t minor = any;
    uint32_t access = all;

    static DeviceRule parse(std::string_view text);
    static uint32_t parse_access(std::string_view text);
    std::string str() const;

    // These compare devices, whatever the access.
    bool same_devices(const DeviceRule &other) const;
    bool covers(const DeviceRule &other) const;
    bool overlaps(const DeviceRule &other) const;
    bool operator==(const DeviceRule &other) const = default;
};

std::vector<std::string> texts_of(const std::vector<DeviceRule> &rules);
std::vector<DeviceRule> parse_rules(const std::vector<std::string> &texts);

class DevicePolicy {
public:
    static constexpr size_t most_rules = 2048;

    struct Exception {
        DeviceRule rule;
        std::vector<DeviceRule> holes; // narrower rules that gave part of it back to the default
    };

    explicit DevicePolicy(bool allow_by_default) : allow_by_default_(allow_by_default) {}
    void add(bool allow, DeviceRule rule);

    bool allow_by_default() const { return allow_by_default_; }
    const std::vector<Exception> &exceptions() const { return exceptions_; }
    // The decision for one device, and the access asked of it.
    bool allows(const DeviceRule &request) const;

private:
    void add_exception(const DeviceRule &rule);
    void cut(const DeviceRule &rule);

    bool allow_by_default_;
    size_t rule_count_ = 0;
    size_t hole_count_ = 0;
    std::vector<Exception> exceptions_;
};

} // namespace cgp
