#include "events/job.hpp"

#include "events/state.hpp"
#include "events/usage.hpp"
#include "rules/words.hpp"

#include <fmt/core.h>

namespace pbs {

using adapter::call;
using adapter::Failure;

std::optional<Terms> job_terms(const Event &event, Reply &reply) {
    if (auto terms = load_terms(event, event.job, reply))
        return terms;
    const Config config = load_config(event);
    return config.controllers == 0 ? std::nullopt : std::optional(terms_of(config));
}

RunningJob running_job(const Event &event, const Terms &terms) {
    auto tree = Tree::find(terms);
    adapter::Group group = tree ? tree->job(event.job) : nullptr;
    if (!group)
        throw Failure(CGP_E_GONE,
                      fmt::format("there is no group {}/jobid/{}: the job has ended, or began "
                                  "before the hook was enabled on this host",
                                  unit_name(terms.prefix), event.job));
    return {std::move(*tree), std::move(group)};
}

Removal remove_job(const Event &event, const Terms &terms, const Tree &tree, Reply &reply) {
    Removal removal;
    if (const adapter::Group group = tree.job(event.job)) {
        auto options = adapter::options<cgp_destroy_options>();
        options.timeout_ms = terms.kill_timeout_ms;
        options.sample = wanted_samples(terms);
        cgp_outcome *outcome = nullptr;
        try {
            call(cgp_group_destroy, group.get(), &options, &outcome);
        } catch (const Failure &failure) {
            reply.log(event.job, failure.what());
            removal.complete = failure.code() == CGP_E_GONE;
            if (failure.code() == CGP_E_TIMED_OUT)
                take_offline(event, terms.server_timeout_ms, reply);
        }
        removal.outcome.reset(outcome);
    }
    try {
        call(cgp_ledger_release, tree.ledger(event).get(), event.job.c_str());
    } catch (const Failure &failure) {
        if (removal.complete)
            reply.log(event.job, failure.what());
    }
    return removal;
}

} // namespace pbs
