#include "api/handles.hpp"
#include "host/system.hpp"

using namespace cgp;
using namespace cgp::api;

namespace {

bool is_allow(uint32_t action) {
    if (action > CGP_DEVICES_ALLOW)
        throw invalid("the device action", std::to_string(action), "is not known",
                      "pass CGP_DEVICES_ALLOW or CGP_DEVICES_DENY");
    return action == CGP_DEVICES_ALLOW;
}

} // namespace

int cgp_limits_new(cgp_limits **limits, cgp_error **error) {
    return produce(limits, error, [] { return Limits(); });
}

void cgp_limits_free(cgp_limits *limits) {
    delete limits;
}

int cgp_limits_set(cgp_limits *limits, uint32_t key, uint64_t qualifier, uint64_t value,
                   cgp_error **error) {
    return guard(error,
                 [&] { need(limits, "the set of limits").limits.set(key, qualifier, value); });
}

int cgp_limits_set_text(cgp_limits *limits, uint32_t key, uint64_t qualifier, const char *text,
                        cgp_error **error) {
    return guard(error, [&] {
        need(limits, "the set of limits")
            .limits.set_text(key, qualifier, need_text(text, "the value"));
    });
}

int cgp_limits_get(const cgp_limits *limits, uint32_t key, uint64_t qualifier, uint64_t *value) {
    if (limits == nullptr || value == nullptr)
        return CGP_E_INVALID;
    const Limits::Entry *entry = limits->limits.find(key, qualifier);
    if (entry == nullptr)
        return CGP_E_ABSENT;
    *value = entry->value;
    return CGP_OK;
}

const char *cgp_limits_get_list(const cgp_limits *limits, uint32_t key) {
    const Limits::Entry *entry = limits != nullptr ? limits->limits.find(key) : nullptr;
    return entry != nullptr && !entry->list.empty() ? entry->list.c_str() : nullptr;
}

int cgp_limits_at(const cgp_limits *limits, size_t index, uint32_t *key, uint64_t *qualifier) {
    if (limits == nullptr || key == nullptr || qualifier == nullptr)
        return CGP_E_INVALID;
    if (index >= limits->limits.entries().size())
        return CGP_E_ABSENT;
    *key = limits->limits.entries()[index].key;
    *qualifier = limits->limits.entries()[index].qualifier;
    return CGP_OK;
}

int cgp_group_limit(cgp_group *group, const cgp_limits *limits, uint32_t flags, cgp_error **error) {
    return guard(error, [&] {
        set_limits(group_at(group), need(limits, "the set of limits").limits,
                   known_bits(flags, CGP_APPLY_DRY_RUN, "the flags"));
    });
}

int cgp_group_limits(cgp_group *group, uint32_t flags, cgp_limits *limits, cgp_error **error) {
    return guard(error, [&] {
        need(limits, "the set of limits").limits =
            read_limits(group_at(group), known_bits(flags, CGP_READ_OWN, "the flags") == 0);
    });
}

int cgp_group_some_limits(cgp_group *group, const uint32_t *keys, size_t count, uint32_t flags,
                          cgp_limits *limits, cgp_error **error) {
    return guard(error, [&] {
        // What a newer header can ask for is simply absent.
        const LimitKeys wanted =
            count > 0 ? limit_keys(std::span(&need(keys, "the keys"), count)) : LimitKeys();
        need(limits, "the set of limits").limits =
            read_limits(group_at(group), known_bits(flags, CGP_READ_OWN, "the flags") == 0, wanted);
    });
}

int cgp_devices_new(uint32_t default_action, cgp_devices **devices, cgp_error **error) {
    return produce(devices, error,
                   [&] { return DeviceRequest{DevicePolicy(is_allow(default_action))}; });
}

void cgp_devices_free(cgp_devices *devices) {
    delete devices;
}

int cgp_devices_add(cgp_devices *devices, uint32_t action, const char *rule, cgp_error **error) {
    return guard(error, [&] {
        need(devices, "the device policy")
            .request.policy.add(is_allow(action), resolve_device_rule(need_text(rule, "the rule")));
    });
}

int cgp_devices_set_token(cgp_devices *devices, int32_t token_fd, cgp_error **error) {
    return guard(error, [&] { need(devices, "the device policy").request.token = token_fd; });
}

int cgp_group_set_devices(cgp_group *group, const cgp_devices *devices, cgp_error **error) {
    return guard(error,
                 [&] { set_devices(group_at(group), need(devices, "the device policy").request); });
}
