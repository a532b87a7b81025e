// Which steps are alive. Each slurmstepd locks a file that is named for its step, and the kernel
// drops the lock when it dies. A step without such a file is another plugin's, and is left alone.
// All of this happens under the root's lock.
#pragma once

#include "common/files.hpp"
#include "slurm/host.hpp"

#include <string_view>
#include <vector>

namespace adapter::slurm {

// The name holds all that clearing up needs, so that no content can be damaged.
std::string claim_name(const StepId &id);
std::optional<StepId> parse_claim_name(std::string_view name);

std::vector<StepId> claimed_steps(const std::string &state_directory);

class Claim {
public:
    // Empty if a live process holds it. A process must not take a claim that it holds: closing
    // either descriptor would drop the lock.
    static std::optional<Claim> take(const std::string &state_directory, const StepId &id);

    // Stuck: the step's processes have outlived a kill.
    bool stuck() const;
    void mark_stuck();
    // The step's groups are gone.
    void remove();

private:
    Claim(std::string path, Descriptor file) : path_(std::move(path)), file_(std::move(file)) {}

    std::string path_;
    Descriptor file_;
};

} // namespace adapter::slurm
