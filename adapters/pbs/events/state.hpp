// The host's files below mom_priv.
#pragma once

#include "base/fd.hpp"
#include "base/files.hpp"
#include "events/message.hpp"
#include "rules/machine.hpp"

namespace pbs {

std::string data_directory(const Event &event);
using cgp::remove_file;

// The hook's configuration for this host and its vntype.
Config load_config(const Event &event);
// The event's, else the one in mom_priv/vntype, where the event's is kept for events without one.
std::string current_vntype(const Event &event);
// Whether mom's configuration has "$enforce mem": it then kills a job by the mem that we report.
// True if that cannot be told, since own memory kills no job wrongly.
bool mom_enforces_mem(const Event &event, Reply &reply);

// Held by events that give out or take back resources. Empty `path`: mom_priv/cgroups.lock.
cgp::Fd lock_host(const Event &event, const std::string &path, uint64_t patience_seconds = 60);

// Logs the warnings, unless they are the ones that were logged last.
void warn_once(const Event &event, const std::vector<std::string> &warnings, Reply &reply);

// Discovery is slow, so its result is kept until the next start-up or periodic event.
Accelerators rediscover_accelerators(const Event &event, const Config &config, Reply &reply);
Accelerators known_accelerators(const Event &event, const Config &config, Reply &reply);

void take_offline(const Event &event, uint32_t server_timeout_ms, Reply &reply);
// Whether the hook took the host offline, and online_nodes_min_delay has passed since.
bool offline_long_enough(const Event &event, const Config &config);
void bring_online(const Event &event, const Config &config, Reply &reply);

} // namespace pbs
