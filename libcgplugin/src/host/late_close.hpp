// Closing descriptors without the wait that the kernel makes their last holder do.
#pragma once

#include "base/fd.hpp"

#include <vector>

namespace cgp {

// A process that is nobody's child closes them last, and ends. Failing that, the caller waits.
// It is for a caller whose orphans are reaped: see init_reaps_orphans.
void close_without_waiting(std::vector<Fd> files);

} // namespace cgp
