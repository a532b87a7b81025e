// The options in force on a node. slurmd reads cgplugin.json and keeps a copy in its state
// directory, from which the steps read. A slip in editing thus fails no job, and slurmd has options
// to fall back on.
#pragma once

#include "common/slurm_options.hpp"
#include "slurm/host.hpp"

namespace adapter::slurm {

// A bad file is logged. These throw only where fallback_options has no answer.
Options publish_options(const Site &site, bool v2);
Options published_options(const Site &site, bool v2);

} // namespace adapter::slurm
