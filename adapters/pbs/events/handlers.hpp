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
// For a task of the event's job that mom has started without the launch event. Returns false if the
// hook does not confine that job.
bool confine_task(const Event &event);

void on_epilogue(const Event &event, Reply &reply);
void on_end(const Event &event, Reply &reply); // and abort

enum class Leftovers : uint8_t { heed, ignore };
// Confines a trial job and removes it again. Throws if the host can start no job.
void check_host(const Event &event, Leftovers leftovers = Leftovers::heed);

// Logs what is doubtful in the configuration, once.
void warn_of_config(const Event &event, const Config &config, const Tree &tree, Reply &reply);

} // namespace pbs
