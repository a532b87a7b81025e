// The host, its processes and its users.
#pragma once

#include "common/proc.hpp"

namespace cli {

using adapter::daemons_named;
using adapter::ids_in;
using adapter::is_stopped;
using adapter::process_cgroups;
using adapter::process_file;
using adapter::process_name;
using adapter::process_user;
using adapter::status_field;

bool host_has_swap();
bool host_has_huge_pages();
bool systemd_is_running();

// The number, if the user has no name.
std::string user_name(uint32_t uid);

} // namespace cli
