// Runs code in a traced child, to count its system calls or to make one fail. x86-64 only.
#pragma once

#include <functional>
#include <optional>
#include <vector>

namespace trace {

struct Fault {
    size_t index;                   // among the calls that can fail
    int error;                      // 0 for SIGKILL instead
    bool spares_long_reads = false; // the fourth and later of reads in a row
};

struct Result {
    std::vector<long> calls; // the numbers of those between begin and end
    bool injected = false;
    int status = 0; // as waitpid gives it
};

// In the child, these two bracket the calls of interest.
void begin();
void end();

// The child exits with what `work` returns.
Result run(const std::function<int()> &work, std::optional<Fault> fault = std::nullopt);

} // namespace trace
