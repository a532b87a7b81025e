// The events of the host: publishing its resources, and keeping it clean.
#include "events/handlers.hpp"
#include "events/orphans.hpp"
#include "events/state.hpp"
#include "events/usage.hpp"
#include "rules/access.hpp"

#include <fmt/core.h>

#include <map>

namespace pbs {
namespace {

using adapter::call;
using adapter::make;

// One job's trouble, or one step's, must not stop the rest.
template <class Step>
void attempt(Reply &reply, std::string_view job, Step step) {
    try {
        step();
    } catch (const adapter::Failure &failure) {
        reply.log(job, failure.what());
    }
}

// On v2 every job is below `jobid` for every controller, whichever sections are enabled now.
void lift_disabled_limits(const Config &config, const Capacity &capacity) {
    Terms terms = terms_of(config);
    terms.controllers = (CGP_CONTROLLER_MEMORY | CGP_CONTROLLER_HUGETLB) & ~config.controllers;
    std::optional<Tree> tree;
    try {
        if (terms.controllers != 0)
            tree = Tree::find(terms);
    } catch (const adapter::Failure &failure) {
        // A controller that the tree lacks limits nothing.
        if (failure.code() != CGP_E_NOT_DELEGATED)
            throw;
    }
    if (!tree)
        return;
    const adapter::Limits present = tree->limits();
    const auto lifted = make<adapter::Limits>(cgp_limits_new);
    for (const auto &[key, qualifier] :
         {std::pair<uint32_t, uint64_t>{CGP_LIMIT_MEMORY_MAX_BYTES, 0},
          {CGP_LIMIT_SWAP_MAX_BYTES, 0},
          {CGP_LIMIT_HUGETLB_MAX_BYTES, capacity.huge_page_size}})
        if (limit_of(present.get(), key, qualifier))
            call(cgp_limits_set, lifted.get(), key, qualifier, CGP_UNLIMITED);
    call(cgp_group_limit, tree->jobs(), lifted.get(), 0U);
}

void publish(const Vnode &vnode, const std::string &vntype, Reply &reply) {
    const auto size = [](uint64_t bytes) {
        return bytes == 0 ? "0b" : fmt::format("{}mb", bytes / mebibyte);
    };
    reply.publish(vnode.name, "ncpus", std::to_string(vnode.ncpus));
    reply.publish(vnode.name, "mem", size(vnode.mem));
    reply.publish(vnode.name, "vmem", size(vnode.vmem));
    reply.publish(vnode.name, "hpmem", size(vnode.hpmem));
    reply.publish(vnode.name, "cgswap", vnode.cgswap ? size(*vnode.cgswap) : "");
    if (vnode.ngpus)
        reply.publish(vnode.name, "ngpus", std::to_string(*vnode.ngpus));
    reply.publish(vnode.name, "nmics", std::to_string(vnode.nmics));
    if (!vntype.empty())
        reply.publish(vnode.name, "vntype", vntype);
    reply.inform("publishing " + describe(vnode));
}

void report_job(const Event &event, const std::string &job, const Terms &terms, cgp_group *group,
                Reply &reply) {
    const auto stats = make<adapter::Stats>(cgp_stats_new);
    call(cgp_group_sample, group, wanted_samples(terms), stats.get());
    report_usage(job, terms, stats.get(), reply);
    const bool killed = adapter::statistic(stats.get(), CGP_STAT_OOM_KILLS).value_or(0) > 0;
    const auto verdict = killed ? make<adapter::Verdict>(cgp_group_verdict, group) : nullptr;
    report_diagnosis(event, job, explain_kill(terms, verdict.get()), reply);
}

void report_jobs(const Event &event, const std::optional<Config> &config, Reply &reply) {
    std::map<std::pair<std::string, uint32_t>, std::optional<Tree>> trees;
    for (const std::string &job : event.listed_jobs) {
        auto terms = is_job_id(job) ? load_terms(event, job, reply) : std::nullopt;
        if (!terms && is_job_id(job) && config && config->controllers != 0)
            terms = terms_of(*config);
        if (!terms)
            continue;
        attempt(reply, job, [&] {
            std::optional<Tree> &tree = trees[{terms->prefix, terms->controllers}];
            if (!tree)
                tree = Tree::find(*terms);
            if (const adapter::Group group = tree ? tree->job(job) : nullptr)
                report_job(event, job, *terms, group.get(), reply);
        });
    }
}

} // namespace

void warn_of_config(const Event &event, const Config &config, const Tree &tree, Reply &reply) {
    std::vector<std::string> warnings = config.warnings;
    if (tree.all_v2())
        warnings.insert(warnings.end(), config.v2_warnings.begin(), config.v2_warnings.end());
    allow_rules(config, "", warnings);
    warn_once(event, warnings, reply);
}

void on_startup(const Event &event, Reply &reply) {
    const Config config = load_config(event);
    if (config.controllers == 0)
        return;
    const auto lock = lock_host(event, config.lock_file);
    const Tree tree = Tree::establish(terms_of(config));
    warn_of_config(event, config, tree, reply);

    Machine machine = machine_within(tree.limits().get());
    const Capacity capacity = host_capacity(config, machine);
    attempt(reply, "", [&] { tree.limit(config, capacity); });
    if (tree.all_v2())
        attempt(reply, "", [&] { lift_disabled_limits(config, capacity); });
    attempt(reply, "",
            [&] { machine.accelerators = rediscover_accelerators(event, config, reply); });

    const std::string vntype = config.propagate_vntype ? current_vntype(event) : "";
    for (const Vnode &vnode : published_vnodes(config, machine, event.host))
        publish(vnode, vntype, reply);
}

void on_periodic(const Event &event, Reply &reply) {
    std::optional<Config> config;
    attempt(reply, "", [&] { config = load_config(event); });
    // Mom enforces cput by these figures, so a bad configuration must not stop them.
    if (!config || config->periodic_update)
        report_jobs(event, config, reply);
    if (!config || config->controllers == 0)
        return;

    const auto lock = lock_host(event, config->lock_file);
    const Tree tree = Tree::establish(terms_of(*config));
    warn_of_config(event, *config, tree, reply);
    sweep_orphans(event, *config, tree, reply);
}

} // namespace pbs
