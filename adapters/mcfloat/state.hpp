// The state file: the policy's memory, and the last complete run for `mcfloat check`.
#pragma once

#include "base/fd.hpp"
#include "base/json.hpp"
#include "mcfloat/policy.hpp"

namespace mcfloat {

struct LastRun {
    int64_t time = 0; // when it ended
    int64_t waiting_jobs = 0;
    Counts counts;
};

struct State {
    std::optional<Memory> memory;
    std::optional<LastRun> last_run;
    std::string problem; // why the file gave nothing
};

// A file that is missing, damaged or of another version is no error: the next run replaces it.
State load_state(const std::string &path);
void save_state(const std::string &path, const Memory &memory,
                const std::optional<LastRun> &last_run);

// Makes the state's directory if need be. An empty descriptor means that another run has the lock.
cgp::Fd lock_state(const std::string &path);

// As members of the open object.
void write_counts(cgp::json::Writer &out, const Counts &counts);

} // namespace mcfloat
