// The host's files below mom_priv.
#pragma once

#include "common/files.hpp"
#include "events/message.hpp"
#include "rules/machine.hpp"

namespace pbs {

std::string data_directory(const Event &event);
std::vector<std::string> list_directory(const std::string &path);
using adapter::remove_file;

// The hook's configuration for this host and its vntype.
Config load_config(const Event &event);
// The event's, else the one in mom_priv/vntype, where the event's is kept for events without one.
std::string current_vntype(const Event &event);
// How long mom lets the hook run. Events do not say, so it comes from mom's copy of its attributes.
uint64_t alarm_seconds(const Event &event);

// Held by events that give out or take back resources. Empty `path`: mom_priv/cgroups.lock.
adapter::Descriptor lock_host(const Event &event, const std::string &path);

// Logs the warnings, unless they are the ones that were logged last.
void warn_once(const Event &event, const std::vector<std::string> &warnings, Reply &reply);

// Discovery is slow, so its result is kept until the next start-up event.
Accelerators rediscover_accelerators(const Event &event, const Config &config, Reply &reply);
Accelerators known_accelerators(const Event &event, const Config &config, Reply &reply);

void take_offline(const Event &event, uint32_t server_timeout_ms, Reply &reply);
// Whether the hook took the host offline, and online_nodes_min_delay has passed since.
bool offline_long_enough(const Event &event, const Config &config);
void bring_online(const Event &event, const Config &config, Reply &reply);

} // namespace pbs
