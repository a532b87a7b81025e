// A thread of ours inside slurmstepd.
#pragma once

#include "slurm/groups.hpp"

#include <csignal>
#include <thread>

namespace adapter::slurm {

// A failure is logged as one to do `what`.
template <class Work>
std::thread in_background(const char *what, Work work) {
    return std::thread([what, work] {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, nullptr); // they are meant for slurmstepd's threads
        attempt(what, work);
    });
}

} // namespace adapter::slurm
