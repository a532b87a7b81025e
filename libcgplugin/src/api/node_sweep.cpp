#include "api/node_handles.hpp"
#include "base/clock.hpp"
#include "base/text.hpp"
#include "node/sweep.hpp"

using namespace cgp;
using namespace cgp::api;

struct cgp_sweep {
    std::vector<Swept> results;
};

namespace {

const Swept *swept_at(const cgp_sweep *handle, size_t index) {
    return item_at(handle != nullptr ? &handle->results : nullptr, index);
}

// A default for either the list or its time would kill running jobs.
SweepOptions checked(const cgp_sweep_options &given) {
    if (given.listed_usec == 0 || given.listed_usec > boot_clock_usec())
        throw invalid("the time of the list", std::to_string(given.listed_usec),
                      "is missing or in the future",
                      "take it from cgp_clock_usec before listing the live jobs");
    SweepOptions options{.cutoff_usec = minus(given.listed_usec, uint64_t{given.grace_ms} * 1000),
                         .timeout_ms = given.timeout_ms,
                         .dry_run = known_bits(given.flags, CGP_SWEEP_DRY_RUN, "the flags") != 0,
                         .ledger = given.ledger != nullptr ? &given.ledger->ledger : nullptr};
    for (const char *const *name = &need(given.live, "the list of live names"); *name != nullptr;
         ++name)
        options.live.insert(*name);
    if (given.pattern != nullptr)
        options.pattern = given.pattern;
    return options;
}

} // namespace

uint64_t cgp_clock_usec() {
    return boot_clock_usec();
}

int cgp_group_sweep(cgp_group *parent, const cgp_sweep_options *options, cgp_sweep **sweep,
                    cgp_error **error) {
    return produce(sweep, error,
                   [&] { return cgp::sweep(group_at(parent), checked(read_options(options))); });
}

void cgp_sweep_free(cgp_sweep *sweep) {
    delete sweep;
}

size_t cgp_sweep_count(const cgp_sweep *sweep) {
    return sweep != nullptr ? sweep->results.size() : 0;
}

const char *cgp_sweep_name(const cgp_sweep *sweep, size_t index) {
    const Swept *swept = swept_at(sweep, index);
    return swept != nullptr ? swept->name.c_str() : nullptr;
}

uint32_t cgp_sweep_result(const cgp_sweep *sweep, size_t index) {
    const Swept *swept = swept_at(sweep, index);
    return swept != nullptr ? swept->result : 0;
}

const char *cgp_sweep_message(const cgp_sweep *sweep, size_t index) {
    const Swept *swept = swept_at(sweep, index);
    return swept != nullptr ? swept->message.c_str() : nullptr;
}
