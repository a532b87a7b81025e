// Opening roots and groups in order to change them. Only jobs, and groups within jobs, can be
// named.
#pragma once

#include "limit_flags.hpp"
#include "tree.hpp"

namespace cli {

bool names_a_scheduler(std::string_view name);

// A bare name is always one that was given to `create`: an epilog that destroys "1234" twice must
// not hit the scheduler's job of that number. Throws CGP_E_GONE if there is no such group.
Target find_to_change(const std::string &root, const std::string &name);

struct Access {
    Context context;
    Group group;
};
// The target must be in a job. Give `limits` where they are to be set.
Access open_to_change(const Target &target, const Confinement *limits = nullptr);

// The root of `create` without --root, as /proc/PID/cgroup shows it.
std::string default_root();
// Opens `root`, or if that is empty the default one, and makes it if need be.
Access open_to_create(const std::string &root, const Confinement &limits);

// Options for a root that is removed again: below `root`, or by default where the caller is.
// They point into `root`.
cgp_context_options temporary_root(const std::string &root, uint32_t controllers);

} // namespace cli
