// resources_available of the host's vnodes. The caller holds the host's lock.
#pragma once

#include "events/tree.hpp"

namespace pbs {

// Limits all jobs together and publishes everything, by the configuration as it is now.
void publish_host(const Event &event, const Config &config, const Tree &tree, Reply &reply);

// Publishes what has changed since: the accelerators that work, and the memory that leftovers
// leave. On a host that has published nothing yet, it is publish_host.
void publish_changes(const Event &event, const Config &config, const Tree &tree, Reply &reply);

// This host with its accelerators, within the limits of the jobs' parent group.
Machine current_machine(const Event &event, const Config &config, const cgp_limits *parent,
                        Reply &reply);

} // namespace pbs
