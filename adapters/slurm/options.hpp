// cgplugin.json: what cgroup.conf has no key for.
#pragma once

#include "slurm/host.hpp"

#include <string_view>

namespace adapter::slurm {

struct Options {
    bool charged_rss = false;
    bool soft_limit_protects = false;
    bool oom_kill_step = false;
    bool delegate = false;
    std::optional<uint64_t> pids_max;
    std::string record_file;
};

// Errors name `origin` and the line. Refuses what this cgroup version cannot do.
Options parse_options(std::string_view bytes, const std::string &origin, bool v2);

// slurmd reads the file, and keeps a copy in `state_directory` from which the steps read. A slip in
// editing thus fails no job, and a change takes effect when those to cgroup.conf do.
Options publish_options(const Site &site, const std::string &state_directory, bool v2);
Options published_options(const Site &site, const std::string &state_directory, bool v2);

} // namespace adapter::slurm
