// `mcfloat status`: the pool as it is now, and what a run would do.
#pragma once

#include "mcfloat/run.hpp"

namespace mcfloat {

std::string status_text(const Policy &policy, const Survey &found);
std::string status_json(const Survey &found);

} // namespace mcfloat
