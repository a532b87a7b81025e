// The calls that read only a part of a group, for callers that look at many.
#include "kernel.hpp"

#include <array>

namespace {

Verdict verdict_from(const Job &job, const std::vector<uint32_t> &keys) {
    const adapter::Stats stats = adapter::sample_keys(job, keys);
    return Verdict(make<adapter::Verdict>(cgp_group_verdict_from, job, stats.get()).get());
}

uint32_t some_state(const Job &job, uint32_t which) {
    uint32_t state = UINT32_MAX;
    call(cgp_group_some_state, job, which, &state);
    return state;
}

uint64_t read_calls() {
    const std::string io = read_file("/proc/thread-self/io");
    return std::stoull(io.substr(io.find("syscr:") + 6));
}

} // namespace

TEST_CASE("a statistic that is asked for alone is that of a whole sample", "[selection]") {
    const Sandbox box(
        GENERATE(as<uint32_t>{}, 0, CGP_FEATURE_MEMORY_PROBE | CGP_FEATURE_LOCAL_EVENTS));
    const Job job =
        box.root.create("job", {{CGP_LIMIT_MEMORY_MAX_BYTES, "32M"}, {CGP_LIMIT_PIDS_MAX, "3"}});
    const Job step = job.create("step");
    REQUIRE(step.run("anon 64M") == "signal 9");
    REQUIRE(step.run("forks 5") == "forks: 2");
    step.destroy();
    const Process holder = job.hold("anon 8M");

    for (uint32_t key = 1; cgp_stat_name(key) != nullptr; ++key) {
        CAPTURE(cgp_stat_name(key));
        // New handles, so that neither knows what the other has seen.
        const Sample before = box.root.open("job").sample();
        const Sample alone(adapter::sample_keys(box.root.open("job"), {key, 9999}).get());
        const Sample after = box.root.open("job").sample();
        REQUIRE(alone.quality(key) == before.quality(key));
        if (alone.has(key))
            CHECK(alone.at(key) == Between{std::min(before.at(key), after.at(key)),
                                           std::max(before.at(key), after.at(key))});
        for (uint32_t other = 1; cgp_stat_name(other) != nullptr; ++other)
            CHECK((other == key || !alone.has(other)));
    }
    const auto stats = make<adapter::Stats>(cgp_stats_new);
    CHECK(attempt(cgp_group_some_stats, job, nullptr, size_t{1}, stats.get()) == CGP_E_INVALID);
    CHECK(attempt(cgp_group_some_stats, job, nullptr, size_t{0}, stats.get()) == CGP_OK);
    CHECK(!Sample(stats.get()).has(CGP_STAT_PIDS));
}

TEST_CASE("own memory and CPU time take one read each", "[selection]") {
    const Sandbox box;
    const Job job = box.root.create("job");
    const auto reads_for = [&](const std::vector<uint32_t> &keys) {
        const uint64_t before = read_calls();
        adapter::sample_keys(job, keys);
        return read_calls() - before;
    };
    if (contains(read_file("/proc/mounts"), "memory_hugetlb_accounting"))
        SKIP("this mount charges huge pages, so their pools are read too");
    // What is read once for the host.
    job.sample();
    // A hybrid host has CPU time in two hierarchies.
    const uint64_t hybrid = !on_v2() && contains(read_file("/proc/mounts"), "cgroup2") ? 1 : 0;
    CHECK(reads_for({CGP_STAT_MEMORY_OWN_BYTES, CGP_STAT_CPU_USAGE_USEC}) ==
          reads_for({9999}) + 2 + hybrid);
}

TEST_CASE("a verdict from a sample is the same, whatever the sample holds", "[selection]") {
    const Sandbox box(GENERATE(as<uint32_t>{}, 0, CGP_FEATURE_LOCAL_EVENTS));
    const Job job =
        box.root.create("job", {{CGP_LIMIT_MEMORY_MAX_BYTES, "32M"}, {CGP_LIMIT_PIDS_MAX, "3"}});
    const auto check_all_say = [&](const char *name) {
        CHECK(job.verdict() == name);
        for (const std::vector<uint32_t> &keys : std::array<std::vector<uint32_t>, 4>{
                 {{}, {CGP_STAT_MEMORY_OWN_BYTES}, {CGP_STAT_OOM_KILLS}, {CGP_STAT_FORKS_REFUSED}}})
            CHECK(verdict_from(job, keys).sentence == job.verdict().sentence);
    };
    check_all_say("ok");
    REQUIRE(job.run("forks 5") == "forks: 2");
    check_all_say("pids_limit");
    REQUIRE(job.run("anon 64M") == "signal 9");
    check_all_say("oom_limit");
}

TEST_CASE("a part of the state can be asked for alone", "[selection]") {
    const Sandbox box;
    const Job job = box.root.create("job");
    const Process holder = job.hold();
    CHECK(some_state(job, CGP_STATE_FROZEN) == 0);
    call(cgp_group_freeze, job, 0U);
    CHECK(some_state(job, CGP_STATE_FROZEN) == CGP_STATE_FROZEN);
    CHECK(some_state(job, CGP_STATE_POPULATED) == CGP_STATE_POPULATED);
    call(cgp_group_thaw, job);
}

TEST_CASE("no part of a removed group passes for empty", "[selection]") {
    const Sandbox box;
    const Job job = box.root.create("job", memory_limit("32M"));
    const adapter::Stats stats = adapter::sample_keys(job, {});
    box.root.open("job").destroy();
    // A successor must not answer for it.
    box.root.create("job", memory_limit("32M")).create("step");

    uint32_t state = 0;
    CHECK(attempt(cgp_group_some_state, job, CGP_STATE_FROZEN, &state) == CGP_E_GONE);
    cgp_verdict *verdict = nullptr;
    CHECK(attempt(cgp_group_verdict, job, &verdict) == CGP_E_GONE);
    CHECK(attempt(cgp_group_verdict_from, job, stats.get(), &verdict) == CGP_E_GONE);
    for (uint32_t key = 1; cgp_limit_name(key) != nullptr; ++key) {
        CAPTURE(cgp_limit_name(key));
        CHECK(attempt(cgp_group_some_limits, job, &key, size_t{1}, 0U, Limits()) == CGP_E_GONE);
    }
    for (uint32_t key = 1; cgp_stat_name(key) != nullptr; ++key) {
        CAPTURE(cgp_stat_name(key));
        CHECK(attempt(cgp_group_some_stats, job, &key, size_t{1}, stats.get()) == CGP_E_GONE);
    }
    cgp_group *step = nullptr;
    CHECK(attempt(cgp_group_open, job, "step", &step) == CGP_E_GONE);
}
