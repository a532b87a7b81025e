// The host, its processes and its users.
#pragma once

#include "common/proc.hpp"
#include "text.hpp"

namespace cli {

bool host_has_swap();
// Of any size.
bool host_has_huge_pages();
bool systemd_is_running();

// The number, if the user has no name.
std::string user_name(uint32_t uid);

} // namespace cli
