#include "catch.hpp"
#include "mcfloat/simulate/engine.hpp"

using namespace mcfloat::sim;

namespace {

// One node of 8 slots. Single-core jobs hold it until 100 and until 1000, a multicore job comes at
// 10, and another single-core job at 20.
Setup contested_node() {
    Workload workload{{{0, 100, 1}, {0, 1000, 1}, {10, 500, 8}, {20, 2000, 1}}, 4000};
    return {make_farm("1x8", ""), workload, {}, 15};
}

std::string swf_line(const std::string &first_eight) {
    return first_eight + " -1 -1 1 1 1 1 1 1 -1 -1\n";
}

} // namespace

TEST_CASE("with no pool, a later single-core job overtakes the multicore job") {
    const Result result = simulate(contested_node(), Strategy::no_pool);
    CHECK(result.multicore.max == 2010);
    CHECK(result.single_core.max == 0);
    CHECK(result.mean.busy_slots == Approx((100 + 1000 + 8 * 500 + 2000) / 4000.0));
    CHECK(result.mean.idle_slots == 0);
}

TEST_CASE("with a floating pool the node drains, runs the multicore job, and goes back") {
    // It joins at 15, is empty at 1000, empty again at 1500, and seen so a second time at 1515.
    const Result result = simulate(contested_node(), Strategy::nikhef);
    CHECK(result.multicore.max == 990);
    CHECK(result.single_core.max == 1495);
    CHECK(result.moves == 2);
    CHECK(result.mean.idle_slots == Approx((6 * 80 + 7 * 900 + 8 * 15) / 4000.0));
    CHECK(result.mean.dedicated_nodes == Approx(1500 / 4000.0));
}

TEST_CASE("a job that never starts is reported, with its wait at the end") {
    const Result result = simulate(contested_node(), Strategy::static_pool);
    CHECK(result.multicore.started == 0);
    CHECK(result.multicore.never_started == 1);
    CHECK(result.multicore.mean == 3990);
}

TEST_CASE("synthetic demand has the size asked for, and ends for a quarter of the period") {
    const Workload workload = synthesize({1, 400, 400, 20}, make_farm("100x16", ""), 8);
    double slot_seconds = 0;
    for (const Job &job : workload.jobs)
        slot_seconds += static_cast<double>(job.slots * job.runtime);
    CHECK(slot_seconds / (300.0 * day * 1600) == Approx(0.10).epsilon(0.04));
    CHECK(workload.jobs.back().submit < 300 * day);
}

TEST_CASE("a trace is sorted, its wide jobs are cut, and its cancelled jobs are counted") {
    const Workload workload =
        read_swf("; Note: x\n\n" + swf_line("  2 \t 900 0 50.0 20 -1 -1 20") +
                     swf_line("1 400 0 70 -1 3.5 -1 1") + swf_line("3 950 9 -1 -1 -1 -1 4"),
                 "t.swf", 8);
    std::vector<int64_t> numbers;
    for (const Job &job : workload.jobs)
        numbers.insert(numbers.end(), {job.submit, job.runtime, job.slots});
    CHECK(numbers == std::vector<int64_t>{0, 70, 1, 500, 50, 8, 500, 50, 8, 500, 50, 4});
    CHECK(workload.duration == 550);
    CHECK_THAT(workload.description, ContainsSubstring("1 more had no time"));
}

TEST_CASE("a bad trace is refused with its line") {
    const auto refused = [](const std::string &line, const char *cause) {
        CHECK_THROWS_WITH(read_swf("; header\n" + line, "t.swf", 8), ContainsSubstring(cause));
    };
    refused("1 0 0 5\n", "t.swf:2: the line has 4 fields");
    refused(swf_line("1 0 0 1,5 1 -1 -1 1"), "t.swf:2: field 4 is '1,5'");
    refused(swf_line("1 0 0 nan 1 -1 -1 1"), "field 4");
    refused(swf_line("1 0 0 5 999999999999 -1 -1 1"), "limit of 20000000 jobs");
    refused(swf_line("1 0 0 999999999999 1 -1 -1 1"), "ten years");
}
