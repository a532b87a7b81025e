#include "slurm/cleanup.hpp"

#include "slurm/groups.hpp"
#include "slurm/layout.hpp"
#include "slurm/record.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace adapter::slurm {
namespace {

// Every step that starts waits for a sweep, so one that is known to be stuck gets little time.
constexpr uint32_t first_timeout_ms = 10'000;
constexpr uint32_t retry_timeout_ms = 100;

Outcome destroy(cgp_group *group, uint32_t timeout_ms, bool measured) {
    auto how = options<cgp_destroy_options>();
    how.timeout_ms = timeout_ms;
    cgp_outcome *raw = nullptr;
    try {
        call(cgp_group_destroy, group, &how, measured ? &raw : nullptr);
    } catch (const Failure &failure) {
        cgp_outcome_free(std::exchange(raw, nullptr));
        if (failure.code() != CGP_E_GONE)
            throw;
    }
    return Outcome(raw);
}

bool remove_if_unused(cgp_group *group) {
    try {
        call(cgp_group_remove, group);
    } catch (const Failure &failure) {
        if (failure.code() == CGP_E_BUSY)
            return false;
        if (failure.code() != CGP_E_GONE)
            throw;
    }
    return true;
}

bool has_steps(cgp_group *job) {
    const auto children = array<std::string, char *>(cgp_group_children, job);
    return std::any_of(children.begin(), children.end(),
                       [](const std::string &name) { return name.starts_with("step_"); });
}

void remove_job_after_last_step(const Node &node, const StepId &id, cgp_group *job) {
    const auto steps = claimed_steps(state_directory(node.site));
    const auto is_sibling = [&](const StepId &other) {
        return other.job_group == id.job_group && other.step != id.step;
    };
    if (std::any_of(steps.begin(), steps.end(), is_sibling))
        return;
    // On v1 the job's group holds the slurmstepds, and so whatever they left running. Exporters
    // make groups of their own in it.
    if (job && !remove_if_unused(job) && !has_steps(job))
        destroy(job, first_timeout_ms, false);
    if (node.v2)
        return;
    if (const Group owner = find_group(node.root.get(), job_levels(id, false).front()))
        remove_if_unused(owner.get());
}

void remove_orphan(const Node &node, const StepId &id) {
    auto claim = Claim::take(state_directory(node.site), id);
    if (!claim)
        return;
    StepGroups groups;
    groups.job = find_group(node.root.get(), job_path(id, node.v2));
    if (groups.job)
        groups.step = find_group(groups.job.get(), step_group(id));
    if (groups.step && node.v2)
        groups.user = find_group(groups.step.get(), "user");
    remove_step(node, id, groups, *claim, true);
    if (groups.step)
        log(Level::info, fmt::format("step {} had no slurmstepd any more: killed its processes and "
                                     "removed its groups",
                                     display_name(id)));
}

} // namespace

void remove_step(const Node &node, const StepId &id, const StepGroups &groups, Claim &claim,
                 bool orphaned) {
    const uint32_t timeout_ms = claim.stuck() ? retry_timeout_ms : first_timeout_ms;
    cgp_group *payload = groups.payload(node.v2);
    const std::string &record_file = node.options.record_file;
    try {
        if (payload && !record_file.empty())
            if (const Outcome outcome = destroy(payload, timeout_ms, true))
                attempt("record the step", [&] {
                    append_record(record_file, node.site.node_name, id, outcome.get(), orphaned);
                });
        if (groups.step)
            destroy(groups.step.get(), timeout_ms, false);
        const RootLock lock(node.context.get());
        remove_job_after_last_step(node, id, groups.job.get());
        claim.remove();
    } catch (const Failure &failure) {
        if (failure.code() == CGP_E_TIMED_OUT)
            claim.mark_stuck();
        throw;
    }
}

void sweep(const Node &node, Level level) {
    const auto each_claim = [&] {
        const RootLock lock(node.context.get());
        for (const StepId &id : claimed_steps(state_directory(node.site)))
            attempt(
                "clear up step " + display_name(id), [&] { remove_orphan(node, id); }, level);
    };
    attempt("look for steps without a slurmstepd", each_claim, level);
}

} // namespace adapter::slurm
