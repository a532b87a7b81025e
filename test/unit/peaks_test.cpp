// The estimate of a job's own peak, against a model of the kernel's counters.
#include "catch.hpp"
#include "model/peaks.hpp"
#include "rig/values.hpp"

#include <random>

using rig::about;
using rig::MiB;

namespace {

constexpr cgp::PageSizes pages{4096, 2 * MiB};

class Job {
public:
    void touch(uint64_t bytes) {
        own_ += bytes;
        faults_ += bytes / pages.base;
        true_peak = std::max(true_peak, own_);
        charge(bytes);
    }
    void spike(uint64_t bytes) {
        touch(bytes);
        own_ -= bytes;
    }
    void release() { own_ = 0; }
    void write(uint64_t bytes) {
        cache_ += bytes;
        charge(bytes);
    }
    void delete_files() { cache_ = 0; }

    void sample() {
        cgp::Sample now;
        now.set(CGP_STAT_MEMORY_OWN_BYTES, own_);
        now.set(CGP_STAT_MEMORY_CACHE_BYTES, cache_);
        now.set(CGP_STAT_MEMORY_PEAK_BYTES, charged_peak);
        now.set(CGP_STAT_PAGE_FAULTS, faults_);
        now.huge_faults = 0;
        now.charges = charges_;
        now.reclaims = reclaims_;
        // Through the stored form, as for a caller that is a new process each time.
        cgp::Peaks peaks;
        peaks.merge(stored_);
        peaks.observe(now, pages);
        stored_ = peaks.save();
        estimate = now.get(CGP_STAT_MEMORY_OWN_PEAK_BYTES).value_or(UINT64_MAX);
        ambiguous = now.quality(CGP_STAT_MEMORY_OWN_PEAK_BYTES) == CGP_QUALITY_AMBIGUOUS;
        sampled_peak = std::max(sampled_peak, own_);
    }

    uint64_t limit = UINT64_MAX;
    uint64_t true_peak = 0;
    uint64_t sampled_peak = 0;
    uint64_t charged_peak = 0;
    uint64_t estimate = 0;
    bool ambiguous = false;

private:
    void charge(uint64_t bytes) {
        charges_ += bytes / pages.base;
        if (own_ + cache_ > limit) {
            cache_ = limit - own_;
            reclaims_++;
        }
        charged_peak = std::max(charged_peak, own_ + cache_);
    }

    uint64_t own_ = 0;
    uint64_t cache_ = 0;
    uint64_t faults_ = 0;
    uint64_t charges_ = 0;
    uint64_t reclaims_ = 0;
    std::vector<uint64_t> stored_;
};

} // namespace

TEST_CASE("a spike between samples is estimated", "[peaks]") {
    Job job;
    job.write(GENERATE(0U, 400U) * MiB);
    job.sample();
    CHECK(job.estimate == 0);
    job.spike(300 * MiB);
    job.sample();
    CHECK(job.estimate == about(300 * MiB));
    CHECK_FALSE(job.ambiguous);
}

TEST_CASE("cache that came and went is not a spike", "[peaks]") {
    Job job;
    job.write(400 * MiB);
    if (GENERATE(false, true))
        job.sample();
    job.delete_files();
    job.sample();
    CHECK(job.estimate == about(0));
}

TEST_CASE("a spike that cache may hide is flagged", "[peaks]") {
    Job job;
    job.limit = 256 * MiB;
    job.write(1024 * MiB);
    job.sample();
    job.spike(200 * MiB);
    job.write(1024 * MiB);
    job.sample();
    CHECK(job.estimate == 0);
    CHECK(job.ambiguous);
}

TEST_CASE("the estimate of a random job is within its bounds, and right or flagged", "[peaks]") {
    std::mt19937 random(Catch::getSeed());
    int wrong = 0;
    const int rounds = 2000;
    for (int round = 0; round < rounds; round++) {
        Job job;
        job.limit = random() % 2 == 0 ? UINT64_MAX : 1024 * MiB;
        for (int step = 0; step < 5; step++) {
            const uint64_t bytes = random() % 200 * MiB;
            switch (random() % 7) {
            case 0:
                job.touch(bytes);
                break;
            case 1:
                job.spike(bytes);
                break;
            case 2:
                job.release();
                break;
            case 3:
                job.write(3 * bytes);
                break;
            case 4:
                job.delete_files();
                break;
            default:
                job.sample();
            }
        }
        job.sample();
        CAPTURE(Catch::getSeed(), round);
        REQUIRE(job.estimate == rig::Between{job.sampled_peak, job.charged_peak});
        wrong += job.ambiguous || job.estimate == about(job.true_peak) ? 0 : 1;
    }
    CHECK(wrong <= rounds / 100);
}
