// Samples memory between Slurm's polls, on a node where nothing else keeps its peak.
#pragma once

#include "common/handles.hpp"

#include <condition_variable>
#include <mutex>
#include <thread>

namespace adapter::slurm {

class PeakSampler {
public:
    PeakSampler();
    ~PeakSampler();
    PeakSampler(const PeakSampler &) = delete;
    PeakSampler &operator=(const PeakSampler &) = delete;

    // The handle keeps the peaks, and must outlive this object.
    void add(cgp_group *group);

private:
    void sample_until_stopped();

    std::mutex mutex_;
    std::condition_variable wake_;
    bool stopped_ = false;
    std::vector<cgp_group *> groups_;
    std::thread sampler_;
};

} // namespace adapter::slurm
