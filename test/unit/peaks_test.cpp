#include "model/peaks.hpp"

#include "catch.hpp"

using namespace cgp;

namespace {

Sample sample_of(const LruSizes &lists, std::optional<uint64_t> charged_peak) {
    Sample sample;
    sample.set_memory(lists, lists.anon - lists.shmem, lists.file + lists.shmem);
    sample.set(CGP_STAT_MEMORY_PEAK_BYTES, charged_peak);
    return sample;
}

Probed counted(uint64_t now, uint64_t peak, uint64_t flushes = 1) {
    return {{.anon = now}, peak, peak, peak, flushes};
}

} // namespace

TEST_CASE("resident memory counts each page once, or says that it may not") {
    const auto resident = [](const LruSizes &lists) {
        const Sample sample = sample_of(lists, GiB);
        return std::pair(*sample.get(CGP_STAT_MEMORY_RESIDENT_BYTES) / MiB,
                         std::string(quality_name(sample.quality(CGP_STAT_MEMORY_RESIDENT_BYTES))));
    };
    using Figure = std::pair<uint64_t, std::string>;
    CHECK(resident({.anon = 5 * MiB, .file = 400 * MiB, .file_mapped = 190 * MiB}) ==
          Figure{195, "exact"});
    CHECK(resident({.anon = 90 * MiB, .file_mapped = 90 * MiB, .shmem = 90 * MiB}) ==
          Figure{90, "exact"});
    CHECK(resident({.file = 30 * MiB, .unevictable = 90 * MiB, .file_mapped = 90 * MiB}) ==
          Figure{120, "upper_bound"});
}

TEST_CASE("without the probe a peak is the charged one, whatever the samples saw") {
    Peaks peaks;
    Sample sample = sample_of({.anon = MiB, .file = 200 * MiB}, 300 * MiB);
    peaks.observe(sample);
    for (const uint32_t key :
         {CGP_STAT_MEMORY_OWN_PEAK_BYTES, CGP_STAT_MEMORY_RESIDENT_PEAK_BYTES}) {
        CHECK(sample.get(key) == 300 * MiB);
        CHECK(sample.quality(key) == CGP_QUALITY_UPPER_BOUND);
    }
}

TEST_CASE("the probe's peak raises a charged peak that is only sampled") {
    Peaks peaks;
    Sample sample = sample_of({.anon = MiB}, std::nullopt);
    sample.set(CGP_STAT_MEMORY_CHARGED_BYTES, 2 * MiB);
    sample.probed = counted(MiB, 80 * MiB);
    peaks.record_max_rss(GiB);
    peaks.observe(sample);
    CHECK(sample.get(CGP_STAT_MEMORY_OWN_PEAK_BYTES) == 80 * MiB);
    CHECK(sample.quality(CGP_STAT_MEMORY_OWN_PEAK_BYTES) == CGP_QUALITY_EXACT);
    CHECK(sample.get(CGP_STAT_MEMORY_PEAK_BYTES) == 80 * MiB);
    CHECK(sample.quality(CGP_STAT_MEMORY_PEAK_BYTES) == CGP_QUALITY_SAMPLED);
}

TEST_CASE("the probe is checked against what memory.stat can show") {
    const Sample sample = sample_of({.anon = 100 * MiB}, 300 * MiB);
    const auto at_rest = [&](const Probed &probed) {
        return probe_agrees(probed, sample, probed, MiB);
    };
    CHECK(at_rest(counted(101 * MiB, 200 * MiB)));
    CHECK_FALSE(at_rest(counted(80 * MiB, 200 * MiB)));
    CHECK_FALSE(at_rest(counted(120 * MiB, 200 * MiB)));
    CHECK_FALSE(at_rest(counted(100 * MiB, 400 * MiB)));

    // While the job changes, only its peak says anything.
    CHECK(probe_agrees(counted(0, 200 * MiB, 1), sample, counted(0, 200 * MiB, 9), MiB));
    CHECK_FALSE(probe_agrees(counted(0, 50 * MiB, 1), sample, counted(0, 50 * MiB, 9), MiB));

    const Probed blind = counted(0, 0, 0);
    CHECK_FALSE(probe_agrees(blind, sample_of({}, 300 * MiB), blind, MiB));
    CHECK(probe_agrees(blind, sample_of({}, 0), blind, MiB));
}

TEST_CASE("without a charged peak, page faults of any size give a blind probe away") {
    Sample sample = sample_of({}, std::nullopt);
    sample.set(CGP_STAT_PAGE_FAULTS, 500);
    const Probed small{.page_bytes = 4 * KiB};
    const Probed large{.page_bytes = 64 * KiB};
    CHECK(probe_agrees(small, sample, small, MiB));
    CHECK_FALSE(probe_agrees(large, sample, large, MiB));
}

TEST_CASE("stored peaks merge by their highest, and distrust of the probe stays") {
    Peaks first;
    Sample high =
        sample_of({.anon = 50 * MiB, .file = 9 * MiB, .file_mapped = 9 * MiB}, std::nullopt);
    first.observe(high);
    first.distrust_probe();

    Peaks second;
    second.merge(first.save());
    Sample low = sample_of({.anon = MiB}, std::nullopt);
    second.observe(low);
    CHECK(low.get(CGP_STAT_MEMORY_OWN_PEAK_BYTES) == 50 * MiB);
    CHECK(low.get(CGP_STAT_MEMORY_RESIDENT_PEAK_BYTES) == 59 * MiB);
    CHECK(low.quality(CGP_STAT_MEMORY_RESIDENT_PEAK_BYTES) == CGP_QUALITY_SAMPLED);
    CHECK_FALSE(second.trusts_probe());
}

TEST_CASE("a sample of any one peak takes in those that other handles have stored") {
    for (const StatRow &row : stat_table) {
        CAPTURE(row.name);
        // The sampler of GPUs keeps its own.
        if (std::string_view(row.name).find("_peak") != std::string_view::npos &&
            row.kind != CGP_SAMPLE_GPU)
            CHECK(Peaks::concern(Selection(std::span(&row.key, 1))));
    }
}
