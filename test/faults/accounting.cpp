// A fault may cost a figure its exactness, but must not make it wrong or hide it.
#include "inject.hpp"
#include "kernel/machine.hpp"

#include <array>
#include <sys/mman.h>

using faults::Kind;

namespace {

// What a trial saw, in memory that it shares with the test.
struct Seen {
    std::array<uint64_t, 128> values;
    std::array<uint32_t, 128> qualities;
    uint32_t verdict;
};

int look(cgp_group *group, cgp_stats *stats, Seen &seen) {
    cgp_verdict *verdict = nullptr;
    int result = faults::attempt(cgp_group_sample, group, CGP_SAMPLE_ALL, stats);
    if (result == CGP_OK)
        result = faults::attempt(cgp_group_verdict_from, group, stats, &verdict);
    seen = {.verdict = cgp_verdict_code(verdict)};
    cgp_verdict_free(verdict);
    for (uint32_t key = 1; cgp_stat_name(key) != nullptr; ++key) {
        cgp_stats_get(stats, key, &seen.values.at(key));
        seen.qualities.at(key) = cgp_stats_quality(stats, key);
    }
    return result;
}

void require_alike(const Seen &seen, const Seen &usual) {
    REQUIRE(seen.verdict == usual.verdict);
    for (uint32_t key = 1; cgp_stat_name(key) != nullptr; ++key) {
        CAPTURE(cgp_stat_name(key), seen.qualities.at(key));
        REQUIRE((seen.qualities.at(key) != CGP_QUALITY_ABSENT ||
                 usual.qualities.at(key) == CGP_QUALITY_ABSENT));
    }
    for (const uint32_t key : {CGP_STAT_OOM_KILLS, CGP_STAT_PIDS, CGP_STAT_CPU_USAGE_USEC})
        REQUIRE(seen.values.at(key) == usual.values.at(key));
    const uint32_t peak = CGP_STAT_MEMORY_OWN_PEAK_BYTES;
    if (seen.qualities.at(peak) == CGP_QUALITY_UPPER_BOUND)
        REQUIRE(seen.values.at(peak) >= usual.values.at(peak));
    else
        REQUIRE(seen.values.at(peak) == usual.values.at(peak));
}

} // namespace

TEST_CASE("A sample that meets a fault gives an error, or true figures and the true verdict") {
    const Kind kind = GENERATE(Kind::system_calls, Kind::allocations);
    const Sandbox box;
    const Job job = box.root.create("job", memory_limit("16M"));
    REQUIRE(job.create("step").run("anon 32M") == "signal 9");
    const auto stats = make<adapter::Stats>(cgp_stats_new);
    void *shared =
        mmap(nullptr, sizeof(Seen), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(shared != MAP_FAILED);
    const Finally unmap([&] { munmap(shared, sizeof(Seen)); });
    Seen &seen = *new (shared) Seen{};
    Seen usual{};
    REQUIRE(look(job, stats.get(), usual) == CGP_OK);
    REQUIRE(usual.verdict == CGP_VERDICT_OOM_LIMIT);

    // A new handle each time, so that it has to open its files.
    Job handle = job;
    faults::fail_each(kind, {[&] { handle = box.root.open("job"); },
                             [&] { return look(handle, stats.get(), seen); },
                             [&](bool succeeded) {
                                 if (succeeded)
                                     require_alike(seen, usual);
                                 REQUIRE(look(handle, stats.get(), seen) == CGP_OK);
                                 REQUIRE(seen.qualities == usual.qualities);
                             }});
}
