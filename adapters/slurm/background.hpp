// A thread of ours inside slurmd or slurmstepd.
#pragma once

#include "base/fork.hpp"
#include "slurm/groups.hpp"

#include <thread>

namespace adapter::slurm {

// A failure is logged as one to do `what`.
template <class Work>
std::thread in_background(const char *what, Work work) {
    const cgp::SignalsBlocked inherited; // they are meant for Slurm's threads
    return std::thread([what, work = std::move(work)] { attempt(what, work); });
}

} // namespace adapter::slurm
