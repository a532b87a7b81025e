// Ownership and errors of the C header, in C++ terms.
#pragma once

#include "base/error.hpp"

#include <cgplugin/cgplugin.h>

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace adapter {

template <auto Release>
struct Releaser {
    template <class T>
    void operator()(T *object) const {
        Release(object);
    }
};
template <class T, auto Release>
using Handle = std::unique_ptr<T, Releaser<Release>>;

using Context = Handle<cgp_context, cgp_context_close>;
using Group = Handle<cgp_group, cgp_group_close>;
using Limits = Handle<cgp_limits, cgp_limits_free>;
using Devices = Handle<cgp_devices, cgp_devices_free>;
using Entry = Handle<cgp_entry, cgp_entry_close>;
using Stats = Handle<cgp_stats, cgp_stats_free>;
using Verdict = Handle<cgp_verdict, cgp_verdict_free>;
using Outcome = Handle<cgp_outcome, cgp_outcome_free>;
using Watch = Handle<cgp_watch, cgp_watch_free>;
using Topology = Handle<cgp_topology, cgp_topology_free>;
using Accelerators = Handle<cgp_accelerators, cgp_accelerators_free>;
using Request = Handle<cgp_request, cgp_request_free>;
using Placement = Handle<cgp_placement, cgp_placement_free>;
using Ledger = Handle<cgp_ledger, cgp_ledger_close>;
using Sweep = Handle<cgp_sweep, cgp_sweep_free>;

// Calls a function whose last parameter is the error, and throws that: call(cgp_group_thaw, group).
template <class Function, class... Arguments>
void call(Function function, Arguments... arguments) {
    cgp_error *raw = nullptr;
    const int code = function(arguments..., &raw);
    const Handle<cgp_error, cgp_error_free> error(raw);
    if (code != CGP_OK)
        throw cgp::Error::verbatim(code, cgp_error_message(raw), {.number = cgp_error_errno(raw)});
}

// The same where a new handle precedes the error: make<Group>(cgp_group_open, root, "job").
template <class Owner, class Function, class... Arguments>
Owner make(Function function, Arguments... arguments) {
    typename Owner::pointer raw = nullptr;
    call(function, arguments..., &raw);
    return Owner(raw);
}

// The same, but null if the thing is gone.
template <class Owner, class... Arguments>
Owner make_unless_gone(Arguments... arguments) {
    try {
        return make<Owner>(arguments...);
    } catch (const cgp::Error &failure) {
        if (failure.code() != CGP_E_GONE)
            throw;
        return nullptr;
    }
}

// The same as make, where the result is a string.
template <class Function, class... Arguments>
std::string text(Function function, Arguments... arguments) {
    return make<Handle<char, cgp_free>>(function, arguments...).get();
}

// The same where it is an array: array<std::string, char *>(cgp_group_children, group).
template <class Item, class Raw = Item, class Function, class... Arguments>
std::vector<Item> array(Function function, Arguments... arguments) {
    Raw *raw = nullptr;
    size_t count = 0;
    call(function, arguments..., &raw, &count);
    const Handle<Raw, cgp_free> owner(raw);
    return std::vector<Item>(raw, raw + count);
}

// An options struct with its size set and every default.
template <class Options>
Options options() {
    Options result{};
    result.size = sizeof result;
    return result;
}

inline bool has_feature(cgp_context *context, uint32_t feature) {
    uint32_t features = 0;
    call(cgp_context_features, context, &features);
    return (features & feature) != 0;
}

// Null if there is none.
inline Group find_child(cgp_group *parent, const std::string &path) {
    return make_unless_gone<Group>(cgp_group_open, parent, path.c_str());
}

inline void attach_process(cgp_group *group, int32_t pid, uint32_t flags = 0,
                           uint32_t controllers = 0) {
    auto how = options<cgp_attach_options>();
    how.flags = flags;
    how.controllers = controllers;
    call(cgp_group_attach, group, &pid, size_t{1}, &how);
}

inline Stats sample(cgp_group *group, uint32_t what) {
    auto stats = make<Stats>(cgp_stats_new);
    call(cgp_group_sample, group, what, stats.get());
    return stats;
}

// Those of these keys, or else all.
inline Stats sample_keys(cgp_group *group, const std::vector<uint32_t> &keys) {
    if (keys.empty())
        return sample(group, CGP_SAMPLE_ALL);
    auto stats = make<Stats>(cgp_stats_new);
    call(cgp_group_some_stats, group, keys.data(), keys.size(), stats.get());
    return stats;
}

// Those of these keys, or else all.
inline Limits read_limits(cgp_group *group, uint32_t flags = 0,
                          const std::vector<uint32_t> &keys = {}) {
    auto limits = make<Limits>(cgp_limits_new);
    if (keys.empty())
        call(cgp_group_limits, group, flags, limits.get());
    else
        call(cgp_group_some_limits, group, keys.data(), keys.size(), flags, limits.get());
    return limits;
}

inline std::optional<uint64_t> statistic(const cgp_stats *stats, uint32_t key) {
    uint64_t value = 0;
    return cgp_stats_get(stats, key, &value) == CGP_OK ? std::optional(value) : std::nullopt;
}

inline std::optional<uint64_t> gpu_statistic(const cgp_stats *stats, size_t gpu, uint32_t key) {
    uint64_t value = 0;
    return cgp_stats_gpu_get(stats, gpu, key, &value) == CGP_OK ? std::optional(value)
                                                                : std::nullopt;
}

inline std::vector<std::string> accelerator_ids(const cgp_placement *placement) {
    std::vector<std::string> ids;
    while (const char *id = cgp_placement_accelerator(placement, ids.size()))
        ids.emplace_back(id);
    return ids;
}

// `granted` has ids of accelerators, or device rules.
inline void account_gpus(cgp_group *group, const std::vector<std::string> &granted) {
    std::vector<const char *> list(granted.size() + 1);
    for (size_t index = 0; index < granted.size(); ++index)
        list[index] = granted[index].c_str();
    call(cgp_group_account_gpus, group, list.data());
}

// Empty if absent or unlimited.
inline std::optional<uint64_t> limit_of(const cgp_limits *limits, uint32_t key,
                                        uint64_t qualifier = 0) {
    uint64_t value = 0;
    if (cgp_limits_get(limits, key, qualifier, &value) != CGP_OK || value == CGP_UNLIMITED)
        return std::nullopt;
    return value;
}

// The CPUs of the list, or the quota's share if that is less. `value` gives a limit by its key.
template <std::invocable<uint32_t> Lookup>
std::optional<double> granted_cpus(Lookup value) {
    constexpr uint64_t usual_period_usec = 100'000;
    std::optional<double> cpus = value(CGP_LIMIT_CPUS);
    if (const auto quota = value(CGP_LIMIT_CPU_QUOTA_USEC)) {
        const uint64_t period = value(CGP_LIMIT_CPU_PERIOD_USEC).value_or(usual_period_usec);
        const double share = static_cast<double>(*quota) / static_cast<double>(period);
        cpus = std::min(share, cpus.value_or(share));
    }
    return cpus;
}

inline std::string size_text(uint64_t bytes) {
    char buffer[16] = "";
    cgp_size_format(bytes, buffer, sizeof buffer);
    return buffer;
}

// What cgp_group_destroy gives. There may be an outcome beside an error.
struct Ending {
    Outcome outcome;
    int code = CGP_OK;
    std::string error;

    // A group that another has removed first is as good as destroyed.
    bool removed() const { return code == CGP_OK || code == CGP_E_GONE; }
    void throw_unless_removed() const {
        if (!removed())
            throw cgp::Error(code, error);
    }
};

// `outcome` may be null.
inline std::vector<int32_t> survivors_of(const cgp_outcome *outcome) {
    size_t count = 0;
    const int32_t *pids = outcome ? cgp_outcome_survivors(outcome, &count) : nullptr;
    return {pids, pids + count};
}

// `sample` is CGP_SAMPLE_* for the outcome; 0 for none, which is quicker.
inline Ending destroy(cgp_group *group, uint32_t timeout_ms, uint32_t sample = 0,
                      uint32_t max_rss_kib = 0) {
    auto how = options<cgp_destroy_options>();
    how.timeout_ms = timeout_ms;
    how.sample = sample;
    how.max_rss_kib = max_rss_kib;
    Ending ending;
    cgp_outcome *outcome = nullptr;
    try {
        call(cgp_group_destroy, group, &how, sample != 0 ? &outcome : nullptr);
    } catch (const cgp::Error &failure) {
        ending.code = failure.code();
        ending.error = failure.what();
    }
    ending.outcome.reset(outcome);
    return ending;
}

class RootLock {
public:
    explicit RootLock(cgp_context *context, uint32_t timeout_ms = 0) : context_(context) {
        call(cgp_context_lock, context, timeout_ms);
    }
    ~RootLock() { cgp_context_unlock(context_); }
    RootLock(const RootLock &) = delete;
    RootLock &operator=(const RootLock &) = delete;

private:
    cgp_context *context_;
};

} // namespace adapter
