#include "slurm/peak_sampler.hpp"

#include "common/memory.hpp"
#include "slurm/background.hpp"

namespace adapter::slurm {

PeakSampler::PeakSampler()
    : sampler_(in_background("sample the step's memory", [this] { sample_until_stopped(); })) {}

PeakSampler::~PeakSampler() {
    {
        const std::lock_guard held(mutex_);
        stopped_ = true;
    }
    wake_.notify_one();
    sampler_.join();
}

void PeakSampler::add(cgp_group *group) {
    const std::lock_guard held(mutex_);
    groups_.push_back(group);
}

void PeakSampler::sample_until_stopped() {
    const auto stats = make<Stats>(cgp_stats_new);
    std::unique_lock held(mutex_);
    while (!wake_.wait_for(held, peak_sampling_interval, [this] { return stopped_; }))
        for (cgp_group *group : groups_)
            // Slurm's own poll reports errors.
            cgp_group_sample(group, CGP_SAMPLE_MEMORY, stats.get(), nullptr);
}

} // namespace adapter::slurm
