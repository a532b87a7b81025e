// The events that give a job its part of the host, or change it.
#include "events/handlers.hpp"
#include "events/job.hpp"
#include "events/orphans.hpp"
#include "events/state.hpp"
#include "events/usage.hpp"
#include "rules/access.hpp"
#include "rules/launch.hpp"
#include "rules/words.hpp"

#include <fmt/core.h>

namespace pbs {
namespace {

using adapter::call;
using adapter::make;

// Jobs are measured against the limits in force, which are those that start-up published, even if
// the reserves have been edited since. A section enabled since then gets its limit now.
Capacity capacity_in_force(const Config &config, const Machine &machine, const Tree &tree,
                           const cgp_limits *parent) {
    Capacity capacity = host_capacity(config, machine);
    bool missing = false;
    const auto adopt = [&](uint64_t &amount, uint32_t key, uint64_t qualifier = 0) {
        const auto limit = limit_of(parent, key, qualifier);
        missing = missing || !limit;
        amount = limit.value_or(amount);
    };
    if (config.memory.enabled || config.memsw.enabled)
        adopt(capacity.memory, CGP_LIMIT_MEMORY_MAX_BYTES);
    if (config.memsw.enabled)
        adopt(capacity.swap, CGP_LIMIT_SWAP_MAX_BYTES);
    if (config.hugetlb.enabled)
        adopt(capacity.huge_pages, CGP_LIMIT_HUGETLB_MAX_BYTES, capacity.huge_page_size);
    if (missing)
        tree.limit(config, capacity);
    return capacity;
}

// All that is decided about a job before the ledger is asked.
struct Decision {
    Decision(const Event &event, const Config &config, const Tree &tree, Reply &reply)
        : parent(tree.limits()), machine(machine_within(parent.get())),
          share(parse_share(event.exec_vnode, event.place, event.host)),
          capacity(capacity_in_force(config, machine, tree, parent.get())),
          plan(plan_job(config, machine, capacity, share)) {
        machine.accelerators = known_accelerators(event, config, reply);
    }

    adapter::Limits parent;
    Machine machine;
    Share share;
    Capacity capacity;
    Plan plan;
};

void add_cpuset(cgp_limits *limits, const cgp_placement *placement) {
    call(cgp_limits_set_text, limits, CGP_LIMIT_CPUS, 0U, cgp_placement_cpus(placement));
    call(cgp_limits_set_text, limits, CGP_LIMIT_MEMS, 0U, cgp_placement_mems(placement));
}

void add_cpu_limits(cgp_limits *limits, const Config &config, const Tree &tree,
                    const Decision &decision, const cgp_placement *placement) {
    if (config.cpuset.enabled)
        add_cpuset(limits, placement);
    if (!config.cpu.enabled)
        return;
    if (tree.on_v2(CGP_CONTROLLER_CPU))
        call(cgp_limits_set, limits, CGP_LIMIT_CPU_WEIGHT, 0U, decision.plan.cpu_weight);

    // v1 refuses a quota above the parent's.
    uint64_t quota = decision.plan.cpu_quota_usec.value_or(CGP_UNLIMITED);
    const auto parent_quota = limit_of(decision.parent.get(), CGP_LIMIT_CPU_QUOTA_USEC);
    const auto parent_period = limit_of(decision.parent.get(), CGP_LIMIT_CPU_PERIOD_USEC);
    if (quota != CGP_UNLIMITED && parent_quota && parent_period)
        quota = std::min(quota, *parent_quota * config.cpu.period_usec / *parent_period);
    call(cgp_limits_set, limits, CGP_LIMIT_CPU_PERIOD_USEC, 0U, config.cpu.period_usec);
    call(cgp_limits_set, limits, CGP_LIMIT_CPU_QUOTA_USEC, 0U, quota);
}

void add_memory_limits(cgp_limits *limits, const Config &config, const Tree &tree,
                       const Decision &decision) {
    const auto set = [&](uint32_t key, std::optional<uint64_t> value, uint64_t qualifier = 0) {
        if (value)
            call(cgp_limits_set, limits, key, qualifier, *value);
    };
    const Plan &plan = decision.plan;
    set(CGP_LIMIT_MEMORY_MAX_BYTES, plan.memory_max);
    set(CGP_LIMIT_MEMORY_LOW_BYTES, plan.memory_low);
    set(CGP_LIMIT_SWAP_MAX_BYTES, plan.swap_max);
    if (decision.capacity.huge_page_size > 0)
        set(CGP_LIMIT_HUGETLB_MAX_BYTES, plan.huge_pages_max, decision.capacity.huge_page_size);
    if (plan.memory_max && !tree.on_v2(CGP_CONTROLLER_MEMORY))
        set(CGP_LIMIT_SWAPPINESS, config.swappiness);
}

// What the core has no key for. Shares are among them: no weight gives exactly 1000 for a CPU.
void write_v1_settings(cgp_group *group, const Config &config, const Tree &tree, const Plan &plan) {
    if (config.cpu.enabled && !tree.on_v2(CGP_CONTROLLER_CPU))
        call(cgp_group_write, group, CGP_CONTROLLER_CPU, "cpu.shares",
             std::to_string(plan.cpu_shares).c_str());
    if (!config.cpuset.enabled || tree.on_v2(CGP_CONTROLLER_CPUSET))
        return;
    if (config.cpuset.mem_hardwall)
        call(cgp_group_write, group, CGP_CONTROLLER_CPUSET, "cpuset.mem_hardwall", "1");
    if (config.cpuset.memory_spread_page)
        call(cgp_group_write, group, CGP_CONTROLLER_CPUSET, "cpuset.memory_spread_page", "1");
}

Placement place(const Event &event, const Tree &tree, cgp_ledger *ledger, const Demand &demand,
                Reply &reply) {
    const auto ask = [&] {
        return make<Placement>(cgp_ledger_place, ledger, event.job.c_str(), demand.request.get(),
                               &demand.options);
    };
    try {
        return ask();
    } catch (const adapter::Failure &failure) {
        if (failure.code() != CGP_E_BUSY || !reclaim_unused(event, tree, reply))
            throw;
    }
    return ask();
}

LaunchLimits launch_limits(const Event &event, const Share &share) {
    const auto size = [](const std::string &text) {
        return text.empty() ? std::nullopt : std::optional(parse_size(text));
    };
    return {.vmem = share.total.vmem,
            .pvmem = size(event.pvmem).value_or(0),
            .file = size(event.file_size),
            .cpu_seconds = event.cpu_seconds,
            .alarm_seconds = event.cpu_seconds > 0 ? alarm_seconds(event) : 0};
}

void confine(const Event &event, const Config &config, const Tree &tree, const Decision &decision,
             Reply &reply) {
    require_room_for_launch(launch_limits(event, decision.share));
    const Ledger ledger = tree.ledger(event);
    const Demand demand = demand_of(config, decision.machine, decision.share, decision.plan);
    const Placement placement = place(event, tree, ledger.get(), demand, reply);

    const auto limits = make<adapter::Limits>(cgp_limits_new);
    add_cpu_limits(limits.get(), config, tree, decision, placement.get());
    add_memory_limits(limits.get(), config, tree, decision);
    const adapter::Devices devices = device_policy(config, decision.machine, placement.get());
    auto options = adapter::options<cgp_group_options>();
    options.limits = limits.get();
    options.devices = devices.get();
    const auto group =
        make<adapter::Group>(cgp_group_create, tree.jobs(), event.job.c_str(), &options);
    write_v1_settings(group.get(), config, tree, decision.plan);
    call(cgp_ledger_bind, ledger.get(), event.job.c_str());

    Terms terms = terms_of(config);
    terms.mem = decision.plan.mem;
    terms.began_usec = cgp_clock_usec();
    // The record first, since the sweep finds a job's files by it.
    save_record(event, terms, placement.get());
    save_environment(event, job_environment(config, decision.machine, placement.get()));
    report_no_usage(event.job, terms, reply);
}

} // namespace

void on_begin(const Event &event, Reply &reply) {
    const Config config = load_config(event);
    if (config.controllers == 0) {
        forget_job(event, event.job);
        return;
    }
    const Terms terms = terms_of(config);
    const auto lock = lock_host(event, terms.lock_file);
    const Tree tree = Tree::establish(terms);
    warn_of_config(event, config, tree, reply);
    if (!remove_job(event, terms, tree, reply).complete)
        throw adapter::Failure(CGP_E_BUSY, "processes of the job's previous run are still here");

    // No later event follows a refused begin, so it must leave nothing.
    try {
        confine(event, config, tree, Decision(event, config, tree, reply), reply);
    } catch (const std::exception &) {
        remove_job(event, terms, tree, reply);
        forget_job(event, event.job);
        throw;
    }
}

void on_resize(const Event &event, Reply &reply) {
    auto terms = job_terms(event, reply);
    if (!terms)
        return;
    const Config config = load_config(event);
    if (config.controllers == 0)
        return;
    const auto lock = lock_host(event, terms->lock_file);
    const RunningJob job = running_job(event, *terms);
    const Tree &tree = job.tree;
    const adapter::Group &group = job.group;
    const Decision decision(event, config, tree, reply);
    const Demand demand = demand_of(config, decision.machine, decision.share, decision.plan);
    const Ledger ledger = tree.ledger(event);
    const auto resize = [&](uint32_t flags) {
        cgp_place_options options = demand.options;
        options.flags |= flags;
        return make<Placement>(cgp_ledger_resize, ledger.get(), event.job.c_str(),
                               demand.request.get(), &options);
    };
    // What the job gives up goes to others only once it has lost it.
    const Placement placement = resize(CGP_PLACE_DRY_RUN);

    const auto cpu_limits = make<adapter::Limits>(cgp_limits_new);
    add_cpu_limits(cpu_limits.get(), config, tree, decision, placement.get());
    call(cgp_group_limit, group.get(), cpu_limits.get(), 0U);
    write_v1_settings(group.get(), config, tree, decision.plan);
    if (const adapter::Devices devices = device_policy(config, decision.machine, placement.get()))
        call(cgp_group_set_devices, group.get(), devices.get());
    resize(0);
    save_environment(event, job_environment(config, decision.machine, placement.get()));
    save_record(event, *terms, placement.get());

    // Last, and recorded apart, because it is refused if the job uses more: a resize kills nothing.
    const auto memory_limits = make<adapter::Limits>(cgp_limits_new);
    add_memory_limits(memory_limits.get(), config, tree, decision);
    call(cgp_group_limit, group.get(), memory_limits.get(), 0U);
    terms->mem = decision.plan.mem;
    save_record(event, *terms, placement.get());
}

void on_postsuspend(const Event &event, Reply &reply) {
    const auto terms = job_terms(event, reply);
    if (!terms)
        return;
    const auto lock = lock_host(event, terms->lock_file);
    // The scheduler takes back a suspended job's ngpus too, and may send a job for them.
    call(cgp_ledger_suspend, running_job(event, *terms).tree.ledger(event).get(), event.job.c_str(),
         CGP_SUSPEND_LEND_ACCELERATORS);
}

void on_preresume(const Event &event, Reply &reply) {
    const auto terms = job_terms(event, reply);
    if (!terms)
        return;
    const auto lock = lock_host(event, terms->lock_file);
    const auto tree = Tree::find(*terms);
    const adapter::Group group = tree ? tree->job(event.job) : nullptr;
    if (!group) // it began before the hook was enabled
        return;

    const Config config = load_config(event);
    Machine machine = machine_within(tree->limits().get());
    machine.accelerators = known_accelerators(event, config, reply);
    const cgp_place_options options = place_options(config, machine);
    const Ledger ledger = tree->ledger(event);
    const auto placement =
        make<Placement>(cgp_ledger_resume, ledger.get(), event.job.c_str(), &options);
    if ((terms->controllers & CGP_CONTROLLER_CPUSET) == 0 ||
        cgp_placement_amount(placement.get(), CGP_RESOURCE_CPUS) == 0)
        return;
    try {
        const auto limits = make<adapter::Limits>(cgp_limits_new);
        add_cpuset(limits.get(), placement.get());
        call(cgp_group_limit, group.get(), limits.get(), 0U);
        save_record(event, *terms, placement.get());
    } catch (const std::exception &) {
        call(cgp_ledger_suspend, ledger.get(), event.job.c_str(), CGP_SUSPEND_LEND_ACCELERATORS);
        throw;
    }
}

} // namespace pbs
