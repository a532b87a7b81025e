// Failed system calls on cgroups and processes, with the advice that their errno suggests.
#pragma once

#include "base/error.hpp"

namespace cgp {

// The CGP_E_* for an errno. Async-signal-safe.
int category_of(int number) noexcept;
Error os_error(int number, std::string problem, std::string path = {}, std::string value = {});

} // namespace cgp
