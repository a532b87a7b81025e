// Device policies as the flat lists of v1. The kernel tests hold these against the real controller.
#include "catch.hpp"
#include "model/device_list.hpp"

#include <random>

using namespace cgp;

namespace {

// The v1 controller's decision, from the kernel's documentation.
bool list_allows(const DeviceList &list, const DeviceRule &request) {
    const bool excepted =
        std::any_of(list.exceptions.begin(), list.exceptions.end(), [&](const DeviceRule &rule) {
            const uint32_t common = rule.access & request.access;
            return rule.covers(request) &&
                   (list.allow_by_default ? common != 0 : common == request.access);
        });
    return excepted != list.allow_by_default;
}

DevicePolicy policy_of(bool allow_by_default,
                       const std::vector<std::pair<bool, const char *>> &rules) {
    DevicePolicy policy(allow_by_default);
    for (const auto &[allow, text] : rules)
        policy.add(allow, DeviceRule::parse(text));
    return policy;
}

} // namespace

TEST_CASE("a hole in a wildcard becomes a denial under default-allow", "[devices]") {
    const DeviceList list =
        flatten(policy_of(false, {{true, "c *:* rwm"}, {false, "c 195:1 rwm"}}), true, {});
    CHECK(list.exceptions.size() == 2);
    CHECK(list_allows(list, DeviceRule::parse("c 195:0 rw")));
    CHECK(list_allows(list, DeviceRule::parse("c 4000:70000 rw")));
    CHECK_FALSE(list_allows(list, DeviceRule::parse("c 195:1 r")));
    CHECK_FALSE(list_allows(list, DeviceRule::parse("b 8:0 r")));
}

TEST_CASE("a wildcard that is spelled out keeps the devices that are present", "[devices]") {
    const DeviceRule high = DeviceRule::parse("c 195:900 rw");
    const DeviceList list =
        flatten(policy_of(false, {{true, "c 195:* rw"}, {false, "c 195:1 rw"}}), false, {high});
    CHECK(list_allows(list, high));
    CHECK(list_allows(list, DeviceRule::parse("c 195:255 rw")));
    CHECK_FALSE(list_allows(list, DeviceRule::parse("c 195:1 r")));
}

TEST_CASE("a random policy's list decides as the policy does", "[devices]") {
    std::mt19937 random(Catch::getSeed());
    const auto below = [&](uint32_t limit) { return static_cast<uint32_t>(random() % limit); };
    for (int round = 0; round < 300; round++) {
        DevicePolicy policy(below(2) == 0);
        std::string story = policy.allow_by_default() ? "allow" : "deny";
        for (uint32_t left = below(6); left > 0; left--) {
            const uint32_t major = below(4) == 0 ? DeviceRule::any : below(2);
            const bool any_minor = major == DeviceRule::any || below(3) == 0;
            const DeviceRule rule{below(4) == 0 ? 'b' : 'c', major,
                                  any_minor ? DeviceRule::any : below(2), 1 + below(7)};
            const bool allow = below(2) == 0;
            policy.add(allow, rule);
            story += (allow ? "; allow " : "; deny ") + rule.str();
        }
        const bool may_allow = below(2) == 0;
        const DeviceList list = flatten(policy, may_allow, {});
        CAPTURE(Catch::getSeed(), story, may_allow);
        REQUIRE((may_allow || !list.allow_by_default));
        for (uint32_t number = 0; number < 18; number++) {
            for (const uint32_t access : {1U, 2U, 4U, 6U}) {
                const DeviceRule request{number < 9 ? 'b' : 'c', number / 3 % 3, number % 3,
                                         access};
                if (list_allows(list, request) != policy.allows(request))
                    FAIL("they differ on " << request.str());
            }
        }
    }
}
