// The optional JSON-lines file, with one record for each step.
#pragma once

#include "base/fd.hpp"
#include "base/files.hpp"
#include "common/slurm_verdict.hpp"
#include "slurm/host.hpp"

#include <cgplugin/cgplugin.h>

namespace adapter::slurm {

cgp::Fd open_record_file(const std::string &path);

// `orphaned`: its slurmstepd died, and another process cleared up.
void append_record(const std::string &path, const std::string &node_name, const StepId &id,
                   const cgp_outcome *outcome, const std::optional<JobVerdict> &verdict,
                   bool orphaned);

} // namespace adapter::slurm
