// Runs a scheduler's command, and words its failure.
#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace mcfloat {

using Command = std::vector<std::string>;

// Its standard output. Anything but exit status 0 in time throws, with its standard error.
// An empty directory means PATH.
std::string run_command(const Command &command, const std::string &directory,
                        std::chrono::seconds timeout);

std::string describe(const Command &command);

} // namespace mcfloat
