// Short forms of the library calls that the plugin makes in several places.
#pragma once

#include "common/handles.hpp"
#include "slurm/host.hpp"
#include "slurm/translate.hpp"

namespace adapter::slurm {

// The cgroup at `path`, whoever made it, as the root of a context with these CGP_CONTEXT_* flags.
Context open_cgroup(const Site &site, const std::string &path, uint32_t controllers,
                    uint32_t flags = 0);
Group root_of(const Context &context);
Group create_group(cgp_group *parent, const std::string &name, uint32_t flags = 0,
                   uint32_t controllers = 0);
// Null if there is no such group.
Group find_group(cgp_group *parent, const std::string &path);
void attach(cgp_group *group, int32_t pid, uint32_t controllers = 0);
bool is_populated(cgp_group *group);
std::vector<int32_t> pids_in(cgp_group *group, uint32_t flags = 0);
void set_limits(cgp_group *group, const LimitValues &values, uint32_t flags = 0);
// `value` is a number or a list.
void set_limit(cgp_group *group, uint32_t key, const std::string &value);

// For work whose failure must not stop what follows: logs it.
void attempt(const std::string &what, const std::function<void()> &work,
             Level level = Level::error);

} // namespace adapter::slurm
