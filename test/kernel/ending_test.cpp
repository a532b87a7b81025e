// Freezing, signalling, killing and destroying.
#include "kernel.hpp"

namespace {

uint32_t each_way_to_kill() {
    return GENERATE(as<uint32_t>{}, 0, CGP_FEATURE_KILL, CGP_FEATURE_KILL | CGP_FEATURE_FREEZE);
}

bool frozen(const Job &job) {
    return (job.state() & CGP_STATE_FROZEN) != 0;
}

} // namespace

TEST_CASE("a frozen job uses no CPU until it is thawed", "[ending]") {
    const Sandbox box;
    const Job job = box.root.create("job");
    const Job step = job.create("step");
    const Process process = step.start("ready burn 1000").ready();
    REQUIRE(attempt(cgp_group_freeze, job, 0) == CGP_OK);
    CHECK(job.state() == (CGP_STATE_POPULATED | CGP_STATE_FROZEN));
    CHECK(frozen(step));
    // The sibling's progress is the clock.
    const Job clock = box.root.create("clock");
    clock.run("burn 0.05");
    const uint64_t before = cpu_time(job);
    clock.run("burn 0.2");
    CHECK(cpu_time(job) == before);

    REQUIRE(attempt(cgp_group_thaw, job) == CGP_OK);
    CHECK_FALSE(frozen(job));
    CHECK(eventually([&] { return cpu_time(job) > before + 50000; }));
}

TEST_CASE("without a freezer, freezing is an error", "[ending]") {
    const Sandbox box(CGP_FEATURE_FREEZE);
    CHECK(attempt(cgp_group_freeze, box.root.create("job"), 0) == CGP_E_UNSUPPORTED);
}

TEST_CASE("the root cannot be frozen, signalled or destroyed", "[ending]") {
    const Sandbox box;
    const Process process = box.root.create("job").hold();
    CHECK(attempt(cgp_group_freeze, box.root, 0) == CGP_E_INVALID);
    CHECK(attempt(cgp_group_signal, box.root, SIGKILL) == CGP_E_INVALID);
    CHECK(attempt(cgp_group_kill, box.root, 0) == CGP_E_INVALID);
    CHECK(attempt(cgp_group_destroy, box.root, nullptr, nullptr) == CGP_E_INVALID);
    CHECK(attempt(cgp_group_remove, box.root) == CGP_E_INVALID);
    CHECK(alive(process.pid()));
}

TEST_CASE("a signal reaches every level, and no sibling", "[ending]") {
    const Sandbox box;
    const Job job = box.root.create("job");
    Process inner = job.create("step").create("task").hold();
    Process outer = job.hold();
    const Process bystander = box.root.create("sibling").hold();
    CHECK(attempt(cgp_group_signal, job, -1) == CGP_E_INVALID);
    CHECK(attempt(cgp_group_signal, job, 1000) == CGP_E_INVALID);
    REQUIRE(attempt(cgp_group_signal, job, SIGUSR1) == CGP_OK);
    CHECK(inner.finish() == "signal 10");
    CHECK(outer.finish() == "signal 10");
    CHECK(alive(bystander.pid()));
}

TEST_CASE("a signal leaves a suspended job suspended", "[ending]") {
    const Sandbox box;
    const Job job = box.root.create("job");
    const Process process = job.hold();
    call(cgp_group_freeze, job, 0);
    REQUIRE(attempt(cgp_group_signal, job, SIGWINCH) == CGP_OK);
    CHECK(eventually([&] { return frozen(job); }));
}

TEST_CASE("a caller inside the group is spared, and cannot destroy it", "[ending]") {
    const Sandbox box(each_way_to_kill());
    const Job job = box.root.create("job");
    const Process payload = job.create("step").hold();
    CHECK(in_child([&] {
              expect(job.attach({getpid()}) == CGP_OK, "cannot attach");
              expect(attempt(cgp_group_destroy, job, nullptr, nullptr) == CGP_E_BUSY, "destroyed");
              expect(attempt(cgp_group_freeze, job, 0) != CGP_OK, "froze itself");
              expect(alive(payload.pid()), "a refused call killed the payload");
              call(cgp_group_signal, job, SIGSTOP);
              call(cgp_group_kill, job, 0);
              expect(job.pids() == Pids{getpid()}, "the payload lives");
          }) == silence);
}

TEST_CASE("destroy ends a fork loop, a daemon and a suspended step", "[ending]") {
    const Sandbox box(each_way_to_kill());
    const Job job = box.root.create("job", {{CGP_LIMIT_PIDS_MAX, "24"}});
    const Process supervisor = box.root.create("supervising").hold();
    REQUIRE(job.create("detached").run("daemon pause") == silence);
    const Job suspended = job.create("suspended");
    const Process sleeper = suspended.hold();
    if ((box.context.features() & CGP_FEATURE_FREEZE) != 0)
        call(cgp_group_freeze, suspended, 0);
    const Process loop = job.create("a").create("b").create("c").start("forkloop");
    REQUIRE(eventually([&] { return job.sample().at(CGP_STAT_FORKS_REFUSED) > 0; }));
    // A process counts toward the limit from before it is listed until it has been waited for.
    Pids pids;
    CHECK(eventually([&] { return (pids = job.pids()).size() == 24; }));

    const Outcome outcome = job.destroy();
    CHECK(outcome.survivors.empty());
    CHECK(outcome.verdict == "pids_limit");
    CHECK(eventually([&] { return std::none_of(pids.begin(), pids.end(), alive); }));
    CHECK(box.root.children() == Names{"supervising"});
    CHECK(alive(supervisor.pid()));
}

TEST_CASE("kill ends a suspended job, and the group can be used again", "[ending]") {
    const Sandbox box(GENERATE(as<uint32_t>{}, 0, CGP_FEATURE_KILL));
    const Job job = box.root.create("job");
    Process process = job.create("step").hold();
    call(cgp_group_freeze, job, 0);
    REQUIRE(attempt(cgp_group_kill, job, 0) == CGP_OK);
    CHECK(job.pids().empty());
    CHECK(process.finish() == "signal 9");
    call(cgp_group_thaw, job);
    for (const Job &handle : {job, Context(box.settings).root().open("job")})
        CHECK(handle.run("say again") == "again");
}

TEST_CASE("a step of a suspended job can be destroyed, and the rest stays frozen", "[ending]") {
    const Sandbox box(GENERATE(as<uint32_t>{}, 0, CGP_FEATURE_KILL));
    const Job job = box.root.create("job");
    const Job step = job.create("step");
    Process cancelled = step.hold();
    const Process other = job.create("other").hold();
    call(cgp_group_freeze, job, 0);
    CHECK(step.destroy(0, 20000).result == CGP_OK);
    CHECK(job.pids() == Pids{other.pid()});
    CHECK(eventually([&] { return frozen(job); }));
}

TEST_CASE("destroy returns at its deadline, and names who is stuck", "[ending]") {
    const Sandbox box(GENERATE(as<uint32_t>{}, 0, CGP_FEATURE_KILL));
    const Tarpit tarpit;
    const Job job = box.root.create("job");
    Process mortal = job.hold();
    const Process stuck = job.create("step").start(tarpit.actions());
    Tarpit::await_stuck(stuck);

    CHECK(attempt(cgp_group_freeze, job, 200) == CGP_E_TIMED_OUT);
    CHECK_FALSE(frozen(job));
    CHECK(job.run("say thawed") == "thawed");

    CHECK(attempt(cgp_group_kill, job, 300) == CGP_E_TIMED_OUT);
    CHECK(mortal.finish() == "signal 9");
    const Outcome outcome = job.destroy(0, 300);
    CHECK(outcome.result == CGP_E_TIMED_OUT);
    CHECK(outcome.result.says(to_string(stuck.pid())));
    CHECK(outcome.survivors == Pids{stuck.pid()});
    CHECK(outcome.stats.has(CGP_STAT_CPU_USAGE_USEC));
    CHECK(job.children() == Names{"step"});

    tarpit.release();
    CHECK(job.destroy().survivors.empty());
    CHECK(box.area.content().empty());
}

TEST_CASE("a job that is stuck does not hold up the others", "[ending]") {
    Sandbox box;
    const Tarpit tarpit;
    const Job job = box.root.create("job");
    Process mortal = job.hold();
    const Process stuck = job.start(tarpit.actions());
    Tarpit::await_stuck(stuck);
    Process destroyer = Process::fork([&] { job.destroy(); });
    REQUIRE(mortal.finish() == "signal 9");
    box.settings.timeout_ms = 20000;
    CHECK(Context(box.settings).root().create("next").destroy().result == CGP_OK);
    tarpit.release();
    CHECK(destroyer.finish() == silence);
}

TEST_CASE("suspend and resume complete while processes are attached", "[ending][long]") {
    const Sandbox box;
    const Job job = box.root.create("job");
    const Job outside = box.root.create("outside");
    Process traveller = outside.start("input say thawed");
    Process attacher =
        Process::fork([&] {
            for (tell("ready");;)
                for (const Job &group : {job, outside})
                    expect(group.attach({traveller.pid()}) == CGP_OK, "cannot attach");
        }).ready();
    const Process resident = job.hold("threads 2");
    for (int round = 0; round < scaled(1000, 60); round++) {
        REQUIRE(attempt(cgp_group_freeze, job, 0) == CGP_OK);
        REQUIRE(attempt(cgp_group_thaw, job) == CGP_OK);
    }
    CHECK(alive(attacher.pid()));
    attacher.kill();
    CHECK_FALSE(frozen(job));
    CHECK(traveller.ask() == "thawed");
}

// The jobs only read: what a job has written pins its group until the next writeback too.
TEST_CASE("reclaim keeps dying groups down", "[ending][long]") {
    const Sandbox box(GENERATE(as<uint32_t>{}, 0, CGP_FEATURE_RECLAIM));
    const uint64_t jobs = scaled(2500, 8);
    const ScratchFile folder;
    shell("mkdir " + folder.path() + " && cd " + folder.path() + " && seq " + to_string(jobs + 8) +
          " | xargs truncate -s 256K");
    const Finally clean([&] { shell("rm -r " + folder.path()); });
    int file = 0;
    const auto run_jobs = [&](const std::string &name, uint64_t count, uint32_t flags) {
        Job parent = box.root.create(name);
        for (; count > 0; count--) {
            const Job job = parent.create("job");
            REQUIRE(job.run("read " + folder.path() + "/" + to_string(++file)) == silence);
            job.destroy(flags);
        }
        return parent;
    };
    const Job careless = run_jobs("careless", 8, 0);
    const Job careful = run_jobs("careful", jobs, CGP_DESTROY_RECLAIM);

    CHECK(careless.sample().at(CGP_STAT_MEMORY_CACHE_BYTES) >= MiB);
    CHECK(careful.sample().at(CGP_STAT_MEMORY_CACHE_BYTES) <= jobs * 128 * KiB);
    if (on_v2()) {
        // Later kernels hand the cache over to the parent, so that it pins nothing.
        if (!linux_at_least(7, 1))
            CHECK(careless.sample().at(CGP_STAT_DYING_GROUPS) == 8);
        CHECK(eventually([&] { return careful.sample().at(CGP_STAT_DYING_GROUPS) <= jobs / 2; }));
    }
}
