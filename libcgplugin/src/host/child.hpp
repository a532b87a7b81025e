// The start of a job's process. Between clone and exec only async-signal-safe calls are made, since
// the host may have other threads.
#pragma once

#include "base/deadline.hpp"
#include "base/fd.hpp"

#include <cgplugin/cgplugin.h>

#include <optional>
#include <vector>

namespace cgp {

// Moves the caller through open cgroup.procs or tasks files, and drops its protection from the OOM
// killer. 0 or an errno. Async-signal-safe.
int enter_cgroups(const std::vector<Fd> &procs_files, bool maybe_protected = true) noexcept;

struct Launch {
    const char *const *argv = nullptr;
    cgp_spawn_options options{};
    int cgroup = -1;             // a v2 directory to be born in
    std::vector<Fd> procs_files; // to enter afterwards
    bool reset_affinity = false;
};

// The child's pid, once it has executed its program. Nothing if the kernel cannot start a process
// in `cgroup`.
std::optional<int32_t> launch(const Launch &request, Deadline deadline);
bool kernel_clones_into_cgroups();

// Two connected sockets that keep messages apart, for a parent and its child.
std::pair<Fd, Fd> child_channel();

} // namespace cgp
