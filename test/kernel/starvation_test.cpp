// Jobs that are not killed, but wait for memory most of the time.
#include "kernel.hpp"

#include <thread>

TEST_CASE("a job that thrashes at its limit is told so, while it runs and at its end",
          "[starvation]") {
    const bool masked = mode() != Mode::v1 && GENERATE(false, true);
    const Sandbox box(masked ? CGP_FEATURE_PRESSURE : 0);
    const ScratchFile index;
    REQUIRE(Process::load("direct " + index.path() + " 64M").finish() == silence);
    const Job job = box.root.create("job", memory_limit("16M"));
    const Job step = job.create("step");
    const Process process = step.start("scan " + index.path() + " 600");
    REQUIRE(eventually([&] { return job.verdict() == "memory_starved"; }));
    CHECK_THAT(job.verdict().sentence, ContainsSubstring("spends most of its time"));
    // Its start must not make up half of its life.
    REQUIRE(eventually([&] { return cpu_time(step) > 4'000'000; }));

    const Verdict last = step.destroy().verdict;
    CHECK(last == "memory_starved");
    CHECK(last.certain == (mode() != Mode::v1 && !masked));
    CHECK(last.group == job.cgroup_path());
    CHECK_THAT(last.sentence, ContainsSubstring("limit of 16 MiB"));
    CHECK_THAT(last.sentence, ContainsSubstring("request more memory"));
}

TEST_CASE("so is one that memory.high holds back", "[starvation]") {
    if (!on_v2())
        SKIP("cgroup v1 cannot throttle memory");
    const bool masked = GENERATE(false, true);
    const Sandbox box(masked ? CGP_FEATURE_PRESSURE : 0);
    const auto made = std::chrono::steady_clock::now();
    const Job job = box.root.create(
        "job", {{CGP_LIMIT_MEMORY_HIGH_BYTES, "16M"}, {CGP_LIMIT_SWAP_MAX_BYTES, "0"}});
    const Process process = job.start("anon 32M pause");
    REQUIRE(eventually([&] { return job.verdict() == "memory_starved"; }));
    // It may have waited for just half of its life, and the time of the kill would tip that back.
    if (!masked)
        std::this_thread::sleep_for(std::chrono::steady_clock::now() - made);
    const Verdict last = job.destroy().verdict;
    CHECK(last == "memory_starved");
    CHECK(last.certain == !masked);
    CHECK_THAT(last.sentence, ContainsSubstring("throttled above its soft limit of 16 MiB"));
}

TEST_CASE("passing memory.high by a batch of pages is not starving", "[starvation]") {
    if (!on_v2())
        SKIP("cgroup v1 cannot throttle memory");
    const Sandbox box(CGP_FEATURE_PRESSURE);
    const ScratchFile input;
    shell("truncate -s 64M " + input.path());
    // New kernels read 8 MiB ahead, which this job would lose and really read again.
    const Setting read_ahead("/sys/block/vdb/queue/read_ahead_kb", "128");
    const Job job = box.root.create("job", {{CGP_LIMIT_MEMORY_HIGH_BYTES, "16M"}});
    REQUIRE(job.run("read " + input.path() + " sleep 3") == silence);
    const Outcome outcome = job.destroy();
    CAPTURE(outcome.stats.at(CGP_STAT_MEMORY_PEAK_BYTES));
    CHECK(outcome.verdict == "ok");
}

TEST_CASE("neither streaming files through a limit nor an index that fits is starving",
          "[starvation]") {
    const Sandbox box;
    const ScratchFile index;
    const ScratchFile output;
    REQUIRE(Process::load("direct " + index.path() + " 8M").finish() == silence);
    const Job job = box.root.create("job", memory_limit("64M"));
    REQUIRE(job.run("write " + output.path() + " 192M scan " + index.path() + " 3") == silence);
    const Outcome outcome = job.destroy();
    CHECK(outcome.stats.at(CGP_STAT_MEMORY_LIMIT_HITS) > 0);
    CHECK(outcome.verdict == "ok");
}
