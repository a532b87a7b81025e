// Limits on CPUs and processes, and how a set of limits is applied and read back.
#include "kernel.hpp"

#include <sys/resource.h>

TEST_CASE("a job cannot widen its affinity past its CPUs", "[limits]") {
    const Sandbox box;
    const std::string all = box.root.create("free").run("widen");
    CHECK(all.starts_with("cpus: 0,1"));
    const Job job = box.root.create("job", {{CGP_LIMIT_CPUS, "1"}, {CGP_LIMIT_MEMS, "0"}});
    CHECK(job.create("step").run("widen") == "cpus: 1");
    CHECK(job.open("step").limits().list(CGP_LIMIT_CPUS) == "1");

    // A step without a limit of its own follows its job, there and back.
    Process process = job.open("step").start("input widen input widen");
    REQUIRE(job.limit({{CGP_LIMIT_CPUS, "0"}}) == CGP_OK);
    CHECK(process.ask() == "cpus: 0");
    REQUIRE(job.limit({{CGP_LIMIT_CPUS, "max"}, {CGP_LIMIT_MEMS, "max"}}) == CGP_OK);
    CHECK(process.ask() == all);
}

TEST_CASE("lifting the CPU limit of a busy group gives it the parent's", "[limits]") {
    const Sandbox box;
    const Job step =
        box.root.create("job", {{CGP_LIMIT_CPUS, "0-1"}}).create("step", {{CGP_LIMIT_CPUS, "0"}});
    Process process = step.start("input widen input widen");
    CHECK(process.ask() == "cpus: 0");
    REQUIRE(step.limit({{CGP_LIMIT_CPUS, "max"}}) == CGP_OK);
    CHECK(process.ask() == "cpus: 0,1");
}

TEST_CASE("an idle group whose CPU limit is lifted grows with its parent", "[limits]") {
    const Sandbox box;
    const Job job = box.root.create("job", {{CGP_LIMIT_CPUS, "0"}});
    const Job step = job.create("step", {{CGP_LIMIT_CPUS, "0"}});
    REQUIRE(step.limit({{CGP_LIMIT_CPUS, "max"}}) == CGP_OK);
    REQUIRE(job.limit({{CGP_LIMIT_CPUS, "0-1"}}) == CGP_OK);
    CHECK(step.run("widen") == "cpus: 0,1");
}

TEST_CASE("CPUs outside the parent's are an error", "[limits]") {
    const Sandbox box;
    const Job job = box.root.create("job", {{CGP_LIMIT_CPUS, "0"}});
    for (const char *cpus : {"1", "0-1", "3"}) {
        const Result result = job.try_create("step", {{CGP_LIMIT_CPUS, cpus}});
        CHECK(result == CGP_E_INVALID);
        CHECK(result.value == cpus);
    }
    CHECK(job.try_create("step", {{CGP_LIMIT_MEMS, "63"}}) == CGP_E_INVALID);
    CHECK(job.children().empty());
}

TEST_CASE("a step loses the CPUs that its job gives up", "[limits]") {
    const Sandbox box;
    const Job job = box.root.create("job", {{CGP_LIMIT_CPUS, "0-1"}});
    const Job step = job.create("step", {{CGP_LIMIT_CPUS, "1"}});
    const Job task = step.create("task", {{CGP_LIMIT_CPUS, "1"}});
    CHECK(job.limit({{CGP_LIMIT_CPUS, "0"}}) == CGP_OK);
    CHECK(step.run("widen") == "cpus: 0");
    CHECK(task.run("widen") == "cpus: 0");
}

TEST_CASE("the CPUs of many groups change within few descriptors", "[limits]") {
    const Sandbox box;
    const Job job = box.root.create("job", {{CGP_LIMIT_CPUS, "0"}});
    for (int number = 0; number < 40; number++)
        job.create("step" + to_string(number));
    CHECK(in_child([&] {
              const rlimit few{static_cast<rlim_t>(open_descriptors()) + 24, 4096};
              expect_system(setrlimit(RLIMIT_NOFILE, &few) == 0, "setrlimit");
              const Result result = job.limit({{CGP_LIMIT_CPUS, "1"}});
              expect(result == CGP_OK, result.message);
          }) == silence);
    CHECK(job.open("step39").run("widen") == "cpus: 1");
}

TEST_CASE("a CPU that was offline comes back to the groups that had it", "[limits][hotplug]") {
    const Area area;
    const std::string path = area.path() + "/root";
    const Job root =
        Context(rooted_at(path, CGP_CONTEXT_CREATE | CGP_CONTEXT_ENABLE_ANCESTORS)).root();
    const Job pool = root.create("pool", {{CGP_LIMIT_CPUS, "0-1"}});
    const Job narrow = root.create("narrow", {{CGP_LIMIT_CPUS, "0"}});
    const Job idle = root.create("idle");
    const std::string all = idle.run("widen");
    for (const char *state : {"0", "1"})
        write_file("/sys/devices/system/cpu/cpu1/online", state);

    CHECK(pool.create("job", {{CGP_LIMIT_CPUS, "1"}}).run("widen") == "cpus: 1");
    CHECK(root.create("later").run("widen") == all);
    CHECK(idle.run("widen") == all);
    CHECK(narrow.create("step").run("widen") == "cpus: 0");

    // What an administrator takes away stays away.
    write_file(idle.directory(CGP_CONTROLLER_CPUSET) + "/cpuset.cpus", "0");
    CHECK(idle.create("step").run("widen") == "cpus: 0");
}

// Hidden, and run in a guest of its own: other tests leave dying cpusets, which keep the tree
// alive.
TEST_CASE("a cpuset tree that is mounted with noprefix confines too", "[.noprefix]") {
    if (on_v2())
        SKIP("only v1 has that option");
    const Area area;
    // The tree's options cannot change while it exists, so it is replaced.
    const std::string usual = mount_of("cpuset");
    const auto remount = [&](const std::string &how) {
        shell("find " + usual + " -mindepth 1 -depth -type d -delete");
        REQUIRE(eventually([] { return contains(shell("grep ^cpuset /proc/cgroups"), "\t1\t1"); }));
        shell("umount " + usual);
        REQUIRE(eventually([] { return contains(read_file("/proc/cgroups"), "cpuset\t0\t"); }));
        shell("mount -t cgroup -o " + how + " cgroup " + usual);
    };
    remount("cpuset,noprefix");
    const Finally restore([&] { remount("cpuset"); });
    REQUIRE(exists(usual + "/cpus"));

    const Job root = Context(rooted_at(area.path(), CGP_CONTEXT_CREATE)).root();
    const Job job = root.create("job", {{CGP_LIMIT_CPUS, "1"}, {CGP_LIMIT_MEMS, "0"}});
    const Job step = job.create("step");
    CHECK(step.run("widen") == "cpus: 1");
    REQUIRE(job.limit({{CGP_LIMIT_CPUS, "0"}}) == CGP_OK);
    CHECK(step.limits().list(CGP_LIMIT_CPUS) == "0");
    CHECK(step.read(CGP_CONTROLLER_CPUSET, "cpuset.cpus").starts_with("0"));
    CHECK(job.destroy().result == CGP_OK);
}

TEST_CASE("a job's memory comes from its nodes", "[limits]") {
    if (!exists("/sys/devices/system/node/node1"))
        SKIP("the guest has one memory node");
    const Sandbox box;
    const Job job = box.root.create("job", {{CGP_LIMIT_CPUS, "0"}, {CGP_LIMIT_MEMS, "1"}});
    const Process process = job.hold("anon 8M");
    CHECK(contains(read_file("/proc/" + to_string(process.pid()) + "/numa_maps"),
                   " N1=" + to_string(8 * MiB / getpagesize()) + " "));
    CHECK(job.limits().list(CGP_LIMIT_MEMS) == "1");

    auto settings = options<cgp_group_options>();
    settings.controllers = CGP_CONTROLLER_PIDS;
    const Process below = job.create_with("without a cpuset", settings).hold();
    const std::string status = read_file("/proc/" + to_string(below.pid()) + "/status");
    CHECK_THAT(status, ContainsSubstring("Cpus_allowed_list:\t0\n"));
    CHECK_THAT(status, ContainsSubstring("Mems_allowed_list:\t1\n"));
}

TEST_CASE("a contested CPU is shared by weight", "[limits]") {
    const Sandbox box;
    const Job core = box.root.create("core", {{CGP_LIMIT_CPUS, "0"}});
    const Job light = core.create("light");
    const Job heavy = core.create("heavy", {{CGP_LIMIT_CPU_WEIGHT, "400"}});
    CHECK(light.limits().at(CGP_LIMIT_CPU_WEIGHT) == 100);
    CHECK(heavy.limits().at(CGP_LIMIT_CPU_WEIGHT) == 400);
    const Process first = light.start("ready burn 1000").ready();
    const Process second = heavy.start("ready burn 1000").ready();
    const uint64_t light_before = cpu_time(light);
    const uint64_t heavy_before = cpu_time(heavy);
    REQUIRE(eventually([&] { return cpu_time(light) > light_before + 300000; }));
    const uint64_t percent =
        100 * (cpu_time(heavy) - heavy_before) / (cpu_time(light) - light_before);
    CHECK(percent == Between{250, 600});
}

TEST_CASE("a quota throttles, and the throttling is counted", "[limits]") {
    const Sandbox box;
    const Job job = box.root.create(
        "job", {{CGP_LIMIT_CPU_QUOTA_USEC, "10000"}, {CGP_LIMIT_CPU_PERIOD_USEC, "50000"}});
    CHECK(seconds_taken([&] { job.run("burn 0.3"); }) > 1.0);
    const Sample sample = job.sample();
    CHECK(sample.at(CGP_STAT_CPU_THROTTLED_PERIODS) == Between{3, sample.at(CGP_STAT_CPU_PERIODS)});
    CHECK(sample.at(CGP_STAT_CPU_THROTTLED_USEC) == Between{300000, 100000000});

    REQUIRE(job.limit({{CGP_LIMIT_CPU_PERIOD_USEC, "20000"}}) == CGP_OK);
    CHECK(job.limits().at(CGP_LIMIT_CPU_QUOTA_USEC) == 10000);
    REQUIRE(job.limit({{CGP_LIMIT_CPU_QUOTA_USEC, "max"}}) == CGP_OK);
    CHECK(job.limits(CGP_READ_OWN).at(CGP_LIMIT_CPU_PERIOD_USEC) == 20000);
    const uint64_t throttled = job.sample().at(CGP_STAT_CPU_THROTTLED_PERIODS);
    job.run("burn 0.1");
    CHECK(job.sample().at(CGP_STAT_CPU_THROTTLED_PERIODS) == throttled);
}

TEST_CASE("quota and period change together below a parent's quota", "[limits]") {
    const Sandbox box;
    const Job step = box.root.create("job", {{CGP_LIMIT_CPU_QUOTA_USEC, "50000"}}).create("step");
    for (const int period : {10000, 1000000, 10000}) {
        REQUIRE(step.limit({{CGP_LIMIT_CPU_QUOTA_USEC, to_string(period / 4)},
                            {CGP_LIMIT_CPU_PERIOD_USEC, to_string(period)}}) == CGP_OK);
        const Limits limits = step.limits();
        CHECK(limits.at(CGP_LIMIT_CPU_QUOTA_USEC) * 4 == limits.at(CGP_LIMIT_CPU_PERIOD_USEC));
    }
}

TEST_CASE("forks past the limit are refused", "[limits]") {
    const Sandbox box;
    const Job job = box.root.create("job", {{CGP_LIMIT_PIDS_MAX, "4"}});
    Process process = job.start("forks 9 input forks 9");
    CHECK(process.line() == "forks: 3");
    REQUIRE(job.limit({{CGP_LIMIT_PIDS_MAX, "max"}}) == CGP_OK);
    CHECK(process.ask() == "forks: 9");
}

TEST_CASE("the effective limit is the tightest on the way up", "[limits]") {
    const Sandbox box;
    const Job job = box.root.create("job", {{CGP_LIMIT_MEMORY_MAX_BYTES, "64M"},
                                            {CGP_LIMIT_PIDS_MAX, "100"},
                                            {CGP_LIMIT_CPU_QUOTA_USEC, "50000"}});
    const Job task = job.create("step").create(
        "task", {{CGP_LIMIT_MEMORY_MAX_BYTES, "128M"}, {CGP_LIMIT_PIDS_MAX, "10"}});
    const Limits effective = task.limits();
    CHECK(effective.at(CGP_LIMIT_MEMORY_MAX_BYTES) == 64 * MiB);
    CHECK(effective.at(CGP_LIMIT_PIDS_MAX) == 10);
    CHECK(effective.at(CGP_LIMIT_CPU_QUOTA_USEC) == 50000);
    const Limits own = task.limits(CGP_READ_OWN);
    CHECK(own.at(CGP_LIMIT_MEMORY_MAX_BYTES) == 128 * MiB);
    CHECK(own.at(CGP_LIMIT_CPU_QUOTA_USEC) == CGP_UNLIMITED);
    // What was read can be written again.
    CHECK(task.limit(own) == CGP_OK);

    const std::string inner = job.cgroup_path() + "/step";
    CHECK(Context(rooted_at(inner)).root().open("task").limits().at(CGP_LIMIT_MEMORY_MAX_BYTES) ==
          64 * MiB);
}

TEST_CASE("some limits are read as they are among all, and no others", "[limits]") {
    const Sandbox box;
    const Job job = box.root.create("job", {{CGP_LIMIT_MEMORY_MAX_BYTES, "64M"},
                                            {CGP_LIMIT_SWAP_MAX_BYTES, "8M"},
                                            {CGP_LIMIT_CPUS, "0"},
                                            {CGP_LIMIT_CPU_PERIOD_USEC, "20000"},
                                            {CGP_LIMIT_CPU_QUOTA_USEC, "20000"}});
    // A larger quota, but the smaller share.
    job.create("step", {{CGP_LIMIT_PIDS_MAX, "10"}, {CGP_LIMIT_CPU_QUOTA_USEC, "50000"}});
    // Its handles share what they have read of the ancestors.
    const Job root = Context(rooted_at(box.area.path(), CGP_CONTEXT_READ_ONLY)).root();
    const uint32_t flags = GENERATE(0U, uint32_t{CGP_READ_OWN});
    const Limits all = job.open("step").limits(flags);
    REQUIRE(all.at(CGP_LIMIT_PIDS_MAX) == 10);
    for (uint32_t key = 1; cgp_limit_name(key) != nullptr; ++key) {
        CAPTURE(flags, cgp_limit_name(key));
        const std::array<uint32_t, 2> keys{key, 9999};
        const Limits some;
        call(cgp_group_some_limits, root.open("job/step"), keys.data(), keys.size(), flags, some);
        REQUIRE(some.has(key) == all.has(key));
        if (all.has(key))
            CHECK(some.at(key) == all.at(key));
        for (uint32_t other = 1; cgp_limit_name(other) != nullptr; ++other)
            CHECK((other == key || !some.has(other)));
    }
    const Limits none;
    CHECK(attempt(cgp_group_some_limits, job, nullptr, size_t{0}, flags, none) == CGP_OK);
    CHECK(!none.has(CGP_LIMIT_MEMORY_MAX_BYTES));
    CHECK(attempt(cgp_group_some_limits, job, nullptr, size_t{1}, flags, none) == CGP_E_INVALID);
}

TEST_CASE("a set of limits is applied whole or not at all", "[limits]") {
    const Sandbox box;
    const Job job = box.root.create("job", memory_limit("64M"));
    const Limit memory{CGP_LIMIT_MEMORY_MAX_BYTES, "8M"};
    const Limit cpus{CGP_LIMIT_CPUS, "0"};
    const Limit pids{CGP_LIMIT_PIDS_MAX, "1"};
    const Limit foreign =
        on_v2() ? Limit{CGP_LIMIT_SWAPPINESS, "1"} : Limit{CGP_LIMIT_MEMORY_HIGH_BYTES, "1M"};
    const Limit no_disk{CGP_LIMIT_IO_WRITE_BPS, "1M", uint64_t{4000} << 32U};

    CHECK(job.limit({memory, cpus, pids, foreign}) == CGP_E_UNSUPPORTED);
    CHECK(job.limit({memory, cpus, pids, no_disk}) == CGP_E_INVALID);
    CHECK(job.limit({memory, {CGP_LIMIT_CPUS, "4000"}}, CGP_APPLY_BEST_EFFORT) == CGP_E_INVALID);
    CHECK(job.limit({memory, cpus, pids}, CGP_APPLY_DRY_RUN) == CGP_OK);
    CHECK(job.limit({foreign}, CGP_APPLY_DRY_RUN) == CGP_E_UNSUPPORTED);
    CHECK(job.limit({memory}, 1U << 20U) == CGP_E_INVALID);
    CHECK(job.run("child anon 16M widen end").starts_with("cpus: 0,1"));

    CHECK(job.limit({memory, foreign}, CGP_APPLY_BEST_EFFORT) == CGP_OK);
    CHECK(job.run("anon 16M") == "signal 9");
}
