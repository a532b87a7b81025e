// Child processes. Between clone and exec only async-signal-safe calls are made, since the host
// may have other threads.
#pragma once

#include "base/deadline.hpp"
#include "base/fd.hpp"

#include <cgplugin/cgplugin.h>

#include <optional>
#include <vector>

namespace cgp {

// Moves the caller through open cgroup.procs files, and drops its protection from the OOM killer.
// 0 or an errno. Async-signal-safe.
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

// A sleeping process that holds a scope up, and is not the caller's child. It ends with this object
// unless released.
class Keeper {
public:
    explicit Keeper(std::string_view unit);
    int32_t pid() const { return pid_; }
    void release();

private:
    Fd channel_;
    int32_t pid_ = 0;
};

// The path of one of coreutils' programs.
std::string coreutils_program(const char *name);

} // namespace cgp
