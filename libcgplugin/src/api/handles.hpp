// What stands behind the opaque handles that more than one file of entry points needs.
#pragma once

#include "api/guard.hpp"
#include "group/group.hpp"
#include "group/limits.hpp"
#include "model/verdict.hpp"

struct cgp_context {
    cgp::ContextPtr context;
};
struct cgp_group {
    cgp::GroupPtr group;
};
struct cgp_limits {
    cgp::Limits limits;
};
struct cgp_devices {
    cgp::DeviceRequest request;
};
struct cgp_stats {
    cgp::Stats stats;
};
struct cgp_verdict {
    cgp::Verdict verdict;
};

namespace cgp::api {

inline Group &group_at(cgp_group *handle) {
    return *need(handle, "the group").group;
}

inline const ContextPtr &context_at(cgp_context *handle) {
    return need(handle, "the context").context;
}

// Sets `*result` to a new handle around what `make` returns. The handle is allocated first, so that
// nothing can fail once the work is done.
template <class Handle, class Make>
int produce(Handle **result, cgp_error **error, Make make) {
    return guard(error, [&] {
        Handle *&out = need(result, "the handle to set");
        out = new Handle{make()};
    });
}

} // namespace cgp::api
