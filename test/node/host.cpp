#include "host.hpp"

namespace node {
namespace {

using adapter::call;
using adapter::make;
using adapter::Request;

// For an emulator that shares its host.
constexpr uint32_t timeout_ms = 120000;

Request request_of(const Parts &parts) {
    auto request = make<Request>(cgp_request_new);
    for (const Part &part : parts) {
        call(cgp_request_add, request.get(), part.node, CGP_RESOURCE_CPUS, part.cpus);
        call(cgp_request_add, request.get(), part.node, CGP_RESOURCE_MEMORY_BYTES, part.memory);
        call(cgp_request_add, request.get(), part.node, CGP_RESOURCE_GPUS, part.gpus);
        call(cgp_request_add, request.get(), part.node, CGP_RESOURCE_MICS, part.mics);
    }
    return request;
}

} // namespace

cgp_discovery_options discovery_of(const Folder &machine) {
    return {.size = sizeof(cgp_discovery_options),
            .timeout_ms = timeout_ms,
            .sysroot = machine.top().c_str()};
}

Accelerators discover(const Folder &machine) {
    const auto settings = discovery_of(machine);
    return make<Accelerators>(cgp_accelerators_discover, &settings);
}

Ledger open_ledger(const std::string &path, cgp_group *parent) {
    const cgp_ledger_options settings{sizeof settings, timeout_ms, path.c_str(), parent};
    return make<Ledger>(cgp_ledger_open, &settings);
}

Names accelerators_of(const Placement &placement) {
    Names ids;
    while (const char *id = cgp_placement_accelerator(placement.get(), ids.size()))
        ids.emplace_back(id);
    return ids;
}

std::string text_of(const Placement &placement) {
    std::string text = std::string(cgp_placement_cpus(placement.get())) + " / " +
                       cgp_placement_mems(placement.get());
    for (const std::string &id : accelerators_of(placement))
        text += " " + id;
    return text;
}

Host::Host(const Folder &machine)
    : topology(make<Topology>(cgp_topology_read, machine.top().c_str())),
      accelerators(discover(machine)), rules{.size = sizeof rules,
                                             .topology = topology.get(),
                                             .accelerators = accelerators.get()},
      ledger(make<Ledger>(cgp_ledger_open, nullptr)) {}

std::string Host::place(const std::string &name, const Parts &parts) const {
    return text_of(make<Placement>(cgp_ledger_place, ledger.get(), name.c_str(),
                                   request_of(parts).get(), &rules));
}

std::string Host::resize(const std::string &name, const Parts &parts) const {
    return text_of(make<Placement>(cgp_ledger_resize, ledger.get(), name.c_str(),
                                   request_of(parts).get(), &rules));
}

std::string Host::resume(const std::string &name) const {
    return text_of(make<Placement>(cgp_ledger_resume, ledger.get(), name.c_str(), &rules));
}

rig::Result Host::try_place(const std::string &name, const Parts &parts) const {
    return rig::attempt_make<Placement>(cgp_ledger_place, ledger.get(), name.c_str(),
                                        request_of(parts).get(), &rules);
}

rig::Result Host::try_resize(const std::string &name, const Parts &parts) const {
    return rig::attempt(cgp_ledger_resize, ledger.get(), name.c_str(), request_of(parts).get(),
                        &rules, nullptr);
}

rig::Result Host::try_resume(const std::string &name) const {
    return rig::attempt(cgp_ledger_resume, ledger.get(), name.c_str(), &rules, nullptr);
}

void Host::suspend(const std::string &name, uint32_t flags) const {
    call(cgp_ledger_suspend, ledger.get(), name.c_str(), flags);
}

rig::Result Host::release(const std::string &name) const {
    return rig::attempt(cgp_ledger_release, ledger.get(), name.c_str());
}

Placement Host::get(const std::string &name) const {
    return make<Placement>(cgp_ledger_get, ledger.get(), name.c_str());
}

Names Host::names() const {
    return adapter::array<std::string, char *>(cgp_ledger_names, ledger.get());
}

uint64_t Host::capacity(uint32_t resource, int32_t node) const {
    uint64_t amount = 0;
    call(cgp_place_capacity, &rules, node, resource, &amount);
    return amount;
}

} // namespace node
