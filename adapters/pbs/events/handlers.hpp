// One function for each event. To refuse the event, a handler throws.
#pragma once

#include "events/tree.hpp"

namespace pbs {

void on_startup(const Event &event, Reply &reply);
void on_periodic(const Event &event, Reply &reply);

void on_begin(const Event &event, Reply &reply);
void on_resize(const Event &event, Reply &reply);
void on_postsuspend(const Event &event, Reply &reply);
void on_preresume(const Event &event, Reply &reply);

void on_launch(const Event &event, Reply &reply);
void on_attach(const Event &event, Reply &reply);

void on_epilogue(const Event &event, Reply &reply);
void on_end(const Event &event, Reply &reply); // and abort

// The terms of the event's job: from its record, else from the configuration, as for a job that
// began under the stock hook. Empty if the hook leaves this host alone.
std::optional<Terms> job_terms(const Event &event, Reply &reply);

struct RunningJob {
    Tree tree;
    adapter::Group group;
};
// A job without a group is an error.
RunningJob running_job(const Event &event, const Terms &terms);

// Kills what is left of the event's job, removes its group and releases what it held. If processes
// survive, the host goes offline. The outcome is null if the job had no group.
struct Removal {
    adapter::Outcome outcome;
    bool complete = true;
};
Removal remove_job(const Event &event, const Terms &terms, const Tree &tree, Reply &reply);

// Logs what is doubtful in the configuration, once.
void warn_of_config(const Event &event, const Config &config, const Tree &tree, Reply &reply);

} // namespace pbs
