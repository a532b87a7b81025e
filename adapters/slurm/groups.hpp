// Short forms of the library calls that the plugin makes in several places.
#pragma once

#include "common/handles.hpp"
#include "slurm/host.hpp"
#include "slurm/translate.hpp"

namespace adapter::slurm {

Group create_group(cgp_group *parent, const std::string &name, uint32_t flags = 0,
                   uint32_t controllers = 0);
// Null if there is no such group.
Group find_group(cgp_group *parent, const std::string &path);
void attach(cgp_group *group, int32_t pid, uint32_t controllers = 0);
void set_limits(cgp_group *group, const LimitValues &values, uint32_t flags = 0);
// `value` is a number or a list.
void set_limit(cgp_group *group, uint32_t key, const std::string &value);

// For work whose failure must not stop what follows: logs it.
void attempt(const std::string &what, const std::function<void()> &work,
             Level level = Level::error);

} // namespace adapter::slurm
