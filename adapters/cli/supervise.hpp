// Waiting for the command of `run`, and standing in for it meanwhile.
#pragma once

#include "common/handles.hpp"
#include "signals.hpp"

namespace cli {

struct Delivery {
    int signal_number;
    bool from_kernel;
    bool from_job;
    bool shares_process_group; // the command is in ours
    bool leads_session;        // we do
};
// False where the command has the signal already, or where it is not meant for the command.
bool should_forward(const Delivery &delivery);

// v1 kills a whole group on OOM only while a watch is read. Null where memory is not on v1.
adapter::Watch watch_on_v1(cgp_context *context, cgp_group *group);

// Passes signals on and samples the group until the child ends. Gives its wait status.
int supervise(pid_t child, cgp_group *group, Signals &signals, cgp_watch *watch);

} // namespace cli
