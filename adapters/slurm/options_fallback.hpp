// What a node runs with while its cgplugin.json is bad.
#pragma once

#include "common/slurm_options.hpp"

namespace adapter::slurm {

// The `previous` options, with any stricter limit that can be read in `bad_file`. Without previous
// options, all that can be read in it; and nothing if the fault may hide a limit.
std::optional<Options> fallback_options(const std::string &bad_file,
                                        const std::optional<Options> &previous, bool v2);

} // namespace adapter::slurm
