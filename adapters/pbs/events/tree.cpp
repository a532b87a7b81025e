#include "events/tree.hpp"

#include "events/state.hpp"
#include "rules/words.hpp"

#include <fmt/format.h>

namespace pbs {
namespace {

using adapter::call;
using adapter::make;

constexpr const char *jobs_name = "jobid";

cgp_context_options context_options(const JobSettings &settings) {
    auto options = adapter::options<cgp_context_options>();
    options.masked_features = settings.memory_probe ? 0 : CGP_FEATURE_MEMORY_PROBE;
    options.controllers = settings.controllers;
    return options;
}

uint32_t required_controllers(const JobSettings &settings) {
    constexpr uint32_t v1_only =
        CGP_CONTROLLER_NET_CLS | CGP_CONTROLLER_NET_PRIO | CGP_CONTROLLER_PERF_EVENT;
    uint32_t hierarchy = CGP_HIERARCHY_V1;
    if ((settings.controllers & v1_only) != 0)
        call(cgp_host_hierarchy, &hierarchy);
    return settings.controllers & ~(hierarchy == CGP_HIERARCHY_V2 ? v1_only : 0U);
}

} // namespace

Tree Tree::establish(const JobSettings &settings) {
    const std::string unit = unit_name(settings.prefix);
    cgp_context_options options = context_options(settings);
    options.required_controllers = required_controllers(settings);
    return {JobTree::establish(unit, jobs_name, options), unit};
}

std::optional<Tree> Tree::find(const JobSettings &settings) {
    const std::string unit = unit_name(settings.prefix);
    auto found = JobTree::find(unit, jobs_name, context_options(settings));
    return found ? std::optional(Tree(std::move(*found), unit)) : std::nullopt;
}

Ledger Tree::ledger(const Event &event) const {
    return JobTree::ledger(fmt::format("{}/cgplugin.{}.ledger", data_directory(event), unit_));
}

void Tree::limit(const Config &config, const Capacity &capacity) const {
    const auto wanted = make<adapter::Limits>(cgp_limits_new);
    const auto set = [&](uint32_t key, uint64_t value, uint64_t qualifier = 0) {
        call(cgp_limits_set, wanted.get(), key, qualifier, value);
    };
    if (config.memory.enabled || config.memsw.enabled) {
        set(CGP_LIMIT_MEMORY_MAX_BYTES, capacity.memory);
        if (config.memsw.enabled)
            set(CGP_LIMIT_SWAP_MAX_BYTES, capacity.swap);
        else if (limit_of(limits().get(), CGP_LIMIT_SWAP_MAX_BYTES))
            set(CGP_LIMIT_SWAP_MAX_BYTES, CGP_UNLIMITED);
        if (!on_v2(CGP_CONTROLLER_MEMORY))
            set(CGP_LIMIT_SWAPPINESS, config.swappiness);
    }
    if (config.hugetlb.enabled && capacity.huge_page_size > 0)
        set(CGP_LIMIT_HUGETLB_MAX_BYTES, capacity.huge_pages, capacity.huge_page_size);
    call(cgp_group_limit, jobs(), wanted.get(), 0U);
}

adapter::Limits Tree::limits() const {
    return adapter::read_limits(jobs());
}

Machine machine_within(const cgp_limits *parent) {
    Machine machine = read_machine();
    if (const char *cpus = cgp_limits_get_list(parent, CGP_LIMIT_CPUS))
        machine.usable_cpus = cpus;
    if (const char *mems = cgp_limits_get_list(parent, CGP_LIMIT_MEMS))
        machine.use_mems(adapter::array<uint32_t>(cgp_ids_parse, mems));
    return machine;
}

} // namespace pbs
