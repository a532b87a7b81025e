#include "api/handles.hpp"
#include "group/accounting.hpp"
#include "group/features.hpp"
#include "group/members.hpp"
#include "host/system.hpp"

using namespace cgp;
using namespace cgp::api;

int cgp_context_open(const cgp_context_options *options, cgp_context **context, cgp_error **error) {
    return produce(context, error, [&] {
        const auto given = read_options(options);
        known_bits(given.flags, CGP_CONTEXT_KEEP_PROBE, "the context's flags");
        known_bits(given.controllers | given.required_controllers, CGP_CONTROLLER_PERF_EVENT,
                   "the controllers");
        return std::make_shared<Context>(given);
    });
}

void cgp_context_close(cgp_context *context) {
    delete context;
}

int cgp_host_hierarchy(uint32_t *hierarchy, cgp_error **error) {
    return guard(error, [&] {
        const uint32_t found = host_hierarchy(cgroup_mounts());
        if (found == 0)
            throw Error(CGP_E_UNSUPPORTED, "no cgroup file system is mounted",
                        "mount one (mount -t cgroup2 none /sys/fs/cgroup)");
        need(hierarchy, "the hierarchy to set") = found;
    });
}

uint32_t cgp_context_hierarchy(const cgp_context *context) {
    return context != nullptr ? context->context->root().host_hierarchy() : 0;
}

uint32_t cgp_context_controllers(const cgp_context *context) {
    return context != nullptr ? context->context->root().controllers() : 0;
}

uint32_t cgp_context_v2_controllers(const cgp_context *context) {
    const Hierarchy *unified = context != nullptr ? context->context->root().unified() : nullptr;
    return unified != nullptr ? unified->controllers : 0;
}

int cgp_context_features(cgp_context *context, uint32_t *features, cgp_error **error) {
    return guard(error, [&] {
        need(features, "the features to set") = kernel_features(context_at(context));
    });
}

int cgp_context_check_probe(cgp_context *context, cgp_error **error) {
    return guard(error, [&] { require_probe(*context_at(context)); });
}

int cgp_context_root(cgp_context *context, cgp_group **root, cgp_error **error) {
    return produce(root, error, [&] { return Group::root(context_at(context)); });
}

int cgp_context_find(cgp_context *context, int32_t pid, cgp_group **group, cgp_error **error) {
    return produce(group, error, [&] { return group_of(context_at(context), pid); });
}

int cgp_context_lock(cgp_context *context, uint32_t timeout_ms, cgp_error **error) {
    return guard(error, [&] {
        Context &locked = *context_at(context);
        locked.check_writable();
        locked.lock().acquire(locked.deadline(timeout_ms));
    });
}

void cgp_context_unlock(cgp_context *context) {
    if (context != nullptr)
        context->context->lock().release();
}
