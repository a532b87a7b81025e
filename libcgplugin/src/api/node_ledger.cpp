#include "api/node_handles.hpp"

using namespace cgp;
using namespace cgp::api;

struct cgp_request {
    Request request;
};

namespace {

Ledger &ledger_at(cgp_ledger *handle) {
    return need(handle, "the ledger").ledger;
}

const Request &request_at(const cgp_request *handle) {
    return need(handle, "the request").request;
}

std::string name_at(const char *name) {
    return need_text(name, "the name");
}

// Calls `work` with the site that the options describe, and whether they ask for a dry run.
template <class Work>
auto at_site(const cgp_place_options *options, Work work) {
    const auto given = read_options(options);
    known_bits(given.flags, CGP_PLACE_DRY_RUN, "the flags");
    const Topology local = given.topology != nullptr ? Topology() : Topology::read(nullptr);
    const Accelerators none;
    return work(Site::from(given, given.topology != nullptr ? given.topology->topology : local,
                           given.accelerators != nullptr ? given.accelerators->accelerators : none),
                (given.flags & CGP_PLACE_DRY_RUN) != 0);
}

template <class Work>
int placing(const cgp_place_options *options, cgp_placement **placement, cgp_error **error,
            Work work) {
    if (placement == nullptr)
        return guard(error, [&] { at_site(options, work); });
    return produce(placement, error, [&] { return at_site(options, work); });
}

} // namespace

int cgp_request_new(cgp_request **request, cgp_error **error) {
    return produce(request, error, [] { return Request(); });
}

void cgp_request_free(cgp_request *request) {
    delete request;
}

int cgp_request_add(cgp_request *request, int32_t node, uint32_t resource, uint64_t amount,
                    cgp_error **error) {
    return guard(error, [&] { need(request, "the request").request.add(node, resource, amount); });
}

int cgp_place_capacity(const cgp_place_options *options, int32_t node, uint32_t resource,
                       uint64_t *amount, cgp_error **error) {
    return guard(error, [&] {
        need(amount, "the amount to set") = at_site(
            options, [&](const Site &site, bool) { return capacity(site, node, resource); });
    });
}

void cgp_placement_free(cgp_placement *placement) {
    delete placement;
}

uint32_t cgp_placement_state(const cgp_placement *placement) {
    if (placement != nullptr && placement->holder.state == Holder::State::stuck)
        return CGP_PLACEMENT_STUCK;
    return placement != nullptr && placement->holder.suspended() ? CGP_PLACEMENT_SUSPENDED
                                                                 : CGP_PLACEMENT_ACTIVE;
}

const char *cgp_placement_cpus(const cgp_placement *placement) {
    return placement != nullptr ? placement->cpus.c_str() : "";
}

const char *cgp_placement_mems(const cgp_placement *placement) {
    return placement != nullptr ? placement->mems.c_str() : "";
}

uint64_t cgp_placement_amount(const cgp_placement *placement, uint32_t resource) {
    return placement != nullptr ? placement->holder.placement.amount(resource) : 0;
}

const char *cgp_placement_accelerator(const cgp_placement *placement, size_t index) {
    return text_at(placement != nullptr ? &placement->accelerators : nullptr, index);
}

int cgp_ledger_open(const cgp_ledger_options *options, cgp_ledger **ledger, cgp_error **error) {
    return produce(ledger, error, [&] {
        const auto given = read_options(options);
        return Ledger(given.path, given.parent != nullptr ? given.parent->group : nullptr,
                      given.timeout_ms);
    });
}

void cgp_ledger_close(cgp_ledger *ledger) {
    delete ledger;
}

int cgp_ledger_place(cgp_ledger *ledger, const char *name, const cgp_request *request,
                     const cgp_place_options *options, cgp_placement **placement,
                     cgp_error **error) {
    return placing(options, placement, error, [&](const Site &site, bool dry_run) {
        return ledger_at(ledger).place(name_at(name), request_at(request), site, dry_run);
    });
}

int cgp_ledger_bind(cgp_ledger *ledger, const char *name, cgp_error **error) {
    return guard(error, [&] { ledger_at(ledger).bind(name_at(name)); });
}

int cgp_ledger_resize(cgp_ledger *ledger, const char *name, const cgp_request *request,
                      const cgp_place_options *options, cgp_placement **placement,
                      cgp_error **error) {
    return placing(options, placement, error, [&](const Site &site, bool dry_run) {
        return ledger_at(ledger).resize(name_at(name), request_at(request), site, dry_run);
    });
}

int cgp_ledger_suspend(cgp_ledger *ledger, const char *name, uint32_t flags, cgp_error **error) {
    return guard(error, [&] {
        const bool lend = known_bits(flags, CGP_SUSPEND_LEND_ACCELERATORS, "the flags") != 0;
        ledger_at(ledger).suspend(name_at(name), lend);
    });
}

int cgp_ledger_resume(cgp_ledger *ledger, const char *name, const cgp_place_options *options,
                      cgp_placement **placement, cgp_error **error) {
    return placing(options, placement, error, [&](const Site &site, bool dry_run) {
        return ledger_at(ledger).resume(name_at(name), site, dry_run);
    });
}

int cgp_ledger_release(cgp_ledger *ledger, const char *name, cgp_error **error) {
    return guard(error, [&] { ledger_at(ledger).release(name_at(name)); });
}

int cgp_ledger_get(cgp_ledger *ledger, const char *name, cgp_placement **placement,
                   cgp_error **error) {
    return produce(placement, error, [&] { return ledger_at(ledger).get(name_at(name)); });
}

int cgp_ledger_names(cgp_ledger *ledger, char ***names, size_t *count, cgp_error **error) {
    return guard(error, [&] {
        std::vector<std::string> all;
        for (const auto &[name, holder] : ledger_at(ledger).holders())
            all.push_back(name);
        export_list(all, names, count);
    });
}
