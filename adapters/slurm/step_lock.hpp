// Which steps are alive. Each slurmstepd locks a file that is named for its step, and the kernel
// drops the lock when it dies. A step without such a file is another plugin's, and is left alone.
// The files are listed, locked and removed under the root's lock.
#pragma once

#include "base/fd.hpp"
#include "base/files.hpp"
#include "slurm/host.hpp"

#include <string_view>
#include <vector>

namespace adapter::slurm {

// The name holds all that clearing up needs, so that no content can be damaged.
std::string lock_name(const StepId &id);
std::optional<StepId> parse_lock_name(std::string_view name);

std::vector<StepId> steps_with_lock_files(const std::string &state_directory);

class StepLock {
public:
    // Empty if a live process holds it. A process must not take a lock that it holds: closing
    // either descriptor would drop it.
    static std::optional<StepLock> take(const std::string &state_directory, const StepId &id);

    // The step's processes have outlived a SIGKILL.
    bool unkillable() const;
    void mark_unkillable();
    // The step's groups are gone.
    void remove();

private:
    StepLock(std::string path, cgp::Fd file) : path_(std::move(path)), file_(std::move(file)) {}

    std::string path_;
    cgp::Fd file_;
};

} // namespace adapter::slurm
