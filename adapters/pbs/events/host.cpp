// The events of the host: publishing its resources, and keeping it clean.
#include "events/handlers.hpp"
#include "events/launch_guard.hpp"
#include "events/monitor.hpp"
#include "events/orphans.hpp"
#include "events/publish.hpp"
#include "events/state.hpp"
#include "events/usage.hpp"
#include "rules/access.hpp"

#include <map>

namespace pbs {
namespace {

using adapter::make;

void report_job(const Event &event, const std::string &job, const JobSettings &settings,
                cgp_group *group, Enforced enforced, Reply &reply) {
    const auto stats = adapter::sample(group, wanted_samples(settings));
    report_usage(job, settings, stats.get(), enforced, reply);
    const auto verdict = settings.memory || settings.memsw || settings.pids
                             ? make<adapter::Verdict>(cgp_group_verdict, group)
                             : nullptr;
    report_diagnosis(event, job, explain_verdict(settings, verdict.get()), reply);
}

// Mom enforces cput by the usage, so a bad configuration must not stop the reports.
void tend_jobs(const Event &event, const std::vector<std::string> &jobs,
               const std::optional<Config> &config, Reply &reply) {
    std::map<std::pair<std::string, uint32_t>, std::optional<Tree>> trees;
    const Enforced enforced = mom_enforces_mem(event, reply) ? Enforced::now : Enforced::no;
    for (const std::string &job : jobs) {
        auto settings = is_job_id(job) ? load_settings(event, job, reply) : std::nullopt;
        if (!settings && is_job_id(job) && config && config->controllers != 0)
            settings = settings_of(*config);
        if (!settings)
            continue;
        attempt(reply, job, [&] {
            std::optional<Tree> &tree = trees[{settings->prefix, settings->controllers}];
            if (!tree)
                tree = Tree::find(*settings);
            const adapter::Group group = tree ? tree->job(job) : nullptr;
            if (!group)
                return;
            if (event.type == "periodic" && (!config || config->periodic_update))
                report_job(event, job, *settings, group.get(), enforced, reply);
            // Monitors end with mom's unit.
            ensure_monitor(event, job, *settings, *tree, group.get());
        });
    }
}

std::optional<Config> config_if_valid(const Event &event) try {
    return load_config(event);
} catch (const cgp::Error &) {
    return std::nullopt;
}

// Running jobs start tasks under a bad configuration too, so they need the guard then.
void tend_host(const Event &event, const std::vector<std::string> &jobs, Reply &reply) {
    const std::optional<Config> config = config_if_valid(event);
    tend_jobs(event, jobs, config, reply);
    if (!config && has_confined_jobs(event))
        attempt(reply, "", [&] {
            const auto lock = lock_host(event, "");
            ensure_launch_guard(event, Config());
        });
}

// Returns whether no orphan is left.
bool clean_up(const Event &event, const Config &config, Reply &reply) {
    const auto lock = lock_host(event, config.lock_file);
    const Tree tree = Tree::establish(settings_of(config));
    warn_of_config(event, config, tree, reply);
    const bool clean = sweep_orphans(event, config, tree, reply);
    if (has_confined_jobs(event))
        ensure_launch_guard(event, config);
    return clean;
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
    tend_host(event, recorded_jobs(event), reply);
    remove_file(data_directory(event) + "/cgplugin.code"); // of release 1.0
    const Config config = load_config(event);
    if (config.controllers == 0)
        return;
    const auto lock = lock_host(event, config.lock_file);
    if (has_confined_jobs(event))
        ensure_launch_guard(event, config);
    const Tree tree = Tree::establish(settings_of(config));
    warn_of_config(event, config, tree, reply);
    rediscover_accelerators(event, config, reply);
    publish_host(event, config, tree, reply);
}

void on_periodic(const Event &event, Reply &reply) {
    tend_host(event, event.listed_jobs, reply);
    const Config config = load_config(event);
    bool clean = true;
    if (config.controllers != 0) {
        clean = clean_up(event, config, reply);
        // Outside the lock, since the GPUs' driver can take long.
        rediscover_accelerators(event, config, reply);
        const auto lock = lock_host(event, config.lock_file);
        publish_changes(event, config, Tree::establish(settings_of(config)), reply);
    }
    if (clean && config.online_offlined_nodes && offline_long_enough(event, config)) {
        check_host(event);
        bring_online(event, config, reply);
    }
}

} // namespace pbs
