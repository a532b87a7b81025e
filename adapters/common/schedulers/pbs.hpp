// The jobs of OpenPBS and PBS Professional, under the stock hook or ours.
#pragma once

#include "common/schedulers/scheduler.hpp"

namespace adapter {

const Scheduler &pbs_scheduler();

} // namespace adapter
