// Making, finding and removing groups, alone and in a crowd.
#include "kernel.hpp"

#include <atomic>
#include <random>
#include <thread>

namespace {

Result try_open(const Job &parent, const std::string &path) {
    return attempt_make<adapter::Group>(cgp_group_open, parent, path.c_str());
}

Job share(const Job &parent, const std::string &name) {
    auto settings = options<cgp_group_options>();
    settings.flags = CGP_CREATE_SHARED;
    return parent.create_with(name, settings);
}

// One step's life in a job that the first step makes and the last removes.
void run_step(const Context &context, const std::string &name) {
    const Job root = context.root();
    const Job step = [&] {
        const adapter::RootLock lock(context);
        return share(root, "job").create(name, memory_limit("64M"));
    }();
    step.create("task");
    step.destroy();
    const adapter::RootLock lock(context);
    if (try_open(root, "job") == CGP_OK) {
        const Result result = attempt(cgp_group_remove, root.open("job"));
        expect(result.code == CGP_OK || result.code == CGP_E_BUSY, result.message);
    }
}

} // namespace

TEST_CASE("groups nest, and are found again by name", "[groups]") {
    const Sandbox box;
    box.root.create("job").create("step.0").create("task");
    box.root.create("another");

    const Job root = Context(box.settings).root();
    CHECK(std::string(cgp_group_name(root)).empty());
    CHECK(root.children() == Names{"another", "job"});
    const Job task = root.open("job/step.0/task");
    CHECK(std::string(cgp_group_name(task)) == "job/step.0/task");
    CHECK(task.children().empty());
    CHECK(task.cgroup_path() == box.area.path() + "/job/step.0/task");
    CHECK(task.directory(CGP_CONTROLLER_PIDS) == mount_of("pids") + task.cgroup_path());
    CHECK(cgroup_of(task.hold().pid(), "cpuset") == task.cgroup_path());
    CHECK(try_open(root, "job/step.1") == CGP_E_GONE);
}

TEST_CASE("a limit holds twenty levels down", "[groups]") {
    const Sandbox box;
    const Job top = box.root.create("top", memory_limit("16M"));
    Job deepest = top;
    for (int level = 0; level < 20; level++)
        deepest = deepest.create("level");
    CHECK(deepest.run("anon 32M") == "signal 9");
    CHECK(top.destroy().stats.at(CGP_STAT_OOM_KILLS) == 1);
    CHECK(box.area.content().empty());
}

TEST_CASE("a job id that comes again inherits nothing", "[groups]") {
    const Sandbox box;
    const Job old = box.root.create("7");
    REQUIRE(old.run("anon 48M burn 0.3") == silence);
    CHECK(box.root.try_create("7") == CGP_E_EXISTS);
    CHECK(share(box.root, "7").sample().at(CGP_STAT_CPU_USAGE_USEC) >= 300000);

    old.destroy();
    const Job fresh = box.root.create("7");
    CHECK(fresh.sample().at(CGP_STAT_CPU_USAGE_USEC) == 0);
    CHECK(fresh.sample().at(CGP_STAT_MEMORY_PEAK_BYTES) < MiB);

    // The old handle must not reach the new job.
    const Process process = fresh.hold();
    CHECK(attempt(cgp_group_destroy, old, nullptr, nullptr) == CGP_E_GONE);
    CHECK(attempt(cgp_group_remove, old) == CGP_E_GONE);
    CHECK(attempt(cgp_group_kill, old, 0) == CGP_E_GONE);
    CHECK(old.limit(memory_limit("8M")) == CGP_E_GONE);
    CHECK(old.try_create("step") == CGP_E_GONE);
    CHECK(old.attach({process.pid()}) == CGP_E_GONE);
    CHECK_THROWS_AS(old.sample(), cgp::Error);
    CHECK(alive(process.pid()));
    CHECK(fresh.children().empty());
}

TEST_CASE("the names of real jobs work", "[groups]") {
    const Sandbox box;
    const std::string name = GENERATE(as<std::string>{}, "123[4].srv.example.org", "123[].srv",
                                      "two words:{} %s", "jöb", std::string(255, 'x'));
    const Job job = box.root.create(name);
    const Process process = job.hold();
    CHECK(box.root.children() == Names{name});
    const Job found(make<adapter::Group>(cgp_context_find, box.context, process.pid()));
    CHECK(cgp_group_name(found) == name);
    box.root.open(name).destroy();
    CHECK(box.area.content().empty());
}

TEST_CASE("other names are refused, and touch nothing", "[groups]") {
    const Sandbox box;
    const Job job = box.root.create("job");
    const auto before = box.area.content();
    for (const std::string &name :
         Names{"", ".", "..", "a/../b", "../out", "/job", "a\nb", "memory.max", "cgroup.procs",
               "cpu.stat", "tasks", "notify_on_release", "_procs", std::string(300, 'x')}) {
        CAPTURE(name);
        CHECK(job.try_create(name) == CGP_E_INVALID);
    }
    for (const char *path : {"..", "../job", "a/../..", "/", "a\nb"}) {
        CAPTURE(path);
        CHECK(try_open(job, path) == CGP_E_INVALID);
    }
    CHECK(box.area.content() == before);
}

TEST_CASE("a create that fails leaves nothing", "[groups]") {
    const Sandbox box;
    CHECK(box.root.try_create("job", {{CGP_LIMIT_CPUS, "4000"}}) == CGP_E_INVALID);
    // Only the kernel knows that there is no such disk.
    CHECK(box.root.try_create("job", {{CGP_LIMIT_IO_READ_BPS, "1M", uint64_t{4000} << 32U}}) ==
          CGP_E_INVALID);
    CHECK(box.area.content().empty());
}

TEST_CASE("remove takes only an empty group, and kills nothing", "[groups]") {
    const Sandbox box;
    const Job job = box.root.create("job");
    const Job step = job.create("step");
    Process process = job.hold();
    CHECK(attempt(cgp_group_remove, job) == CGP_E_BUSY);
    CHECK(attempt(cgp_group_remove, step) == CGP_OK);
    CHECK(attempt(cgp_group_remove, job) == CGP_E_BUSY);
    CHECK(job.holds(process.pid()));
    process.kill();
    CHECK(attempt(cgp_group_remove, job) == CGP_OK);
    CHECK(box.area.content().empty());
}

TEST_CASE("a group may use fewer controllers than its parent", "[groups]") {
    const Sandbox box;
    const Job job = box.root.create("job", memory_limit("16M"));
    auto settings = options<cgp_group_options>();
    settings.controllers = CGP_CONTROLLER_CPUACCT | CGP_CONTROLLER_PIDS;
    const Job task = job.create_with("task", settings);
    CHECK(task.run("burn 0.2 anon 32M") == "signal 9");
    CHECK(task.sample().at(CGP_STAT_CPU_USAGE_USEC) >= 200000);
    CHECK(job.verdict() == "oom_limit");

    const Process process = job.open("task").hold();
    CHECK(task.pids() == Pids{process.pid()});
    task.destroy();
    CHECK_FALSE(alive(process.pid()));
    CHECK(job.children().empty());
}

TEST_CASE("raw access reaches any control file, and no other file", "[groups]") {
    const Sandbox box;
    const Job job = box.root.create("job");
    const auto write = [&](const char *file, const char *text) {
        return attempt(cgp_group_write, job, CGP_CONTROLLER_PIDS, file, text);
    };
    REQUIRE(write("pids.max", "3") == CGP_OK);
    CHECK(job.run("forks 5") == "forks: 2");
    CHECK(job.read(CGP_CONTROLLER_PIDS, "pids.events") == "max 1");

    const Result refused = write("pids.max", "many");
    CHECK(refused == CGP_E_INVALID);
    CHECK(refused.number == EINVAL);
    CHECK(refused.value == "many");
    CHECK(refused.path == job.directory(CGP_CONTROLLER_PIDS) + "/pids.max");
    CHECK(write("../pids.max", "1") == CGP_E_INVALID);
    CHECK(write("pids.nothing", "1") == CGP_E_UNSUPPORTED);
    CHECK_THROWS_AS(job.read(CGP_CONTROLLER_PIDS, "/etc/passwd"), cgp::Error);
    CHECK_THROWS_AS(job.read(CGP_CONTROLLER_RDMA, "rdma.max"), cgp::Error);
}

TEST_CASE("the lock's holder delays neither a kill nor the final figures", "[groups]") {
    const Sandbox box;
    const Job job = box.root.create("job");
    Process first = job.hold();
    const Process holder = Process::fork([&] {
                               const Context own(box.settings);
                               const adapter::RootLock lock(own);
                               tell("ready");
                               pause();
                           }).ready();
    auto settings = options<cgp_destroy_options>();
    settings.timeout_ms = 500;
    CHECK(attempt(cgp_group_destroy, job, &settings, nullptr) == CGP_E_TIMED_OUT);
    CHECK(first.finish() == "signal 9");
    const Outcome outcome = job.destroy(0, 500);
    CHECK(outcome.result == CGP_E_TIMED_OUT);
    CHECK(outcome.stats.at(CGP_STAT_CPU_USAGE_USEC) > 0);
    CHECK(outcome.survivors.empty());
}

TEST_CASE("the lock excludes processes and threads, nests, and dies with its holder", "[groups]") {
    const Sandbox box;
    Process holder = Process::fork([&] {
                         const Context own(box.settings);
                         const adapter::RootLock outer(own);
                         { const adapter::RootLock inner(own); }
                         own.root().create("made under the lock");
                         tell("ready");
                         pause();
                     }).ready();
    CHECK(attempt(cgp_context_lock, box.context, 100) == CGP_E_TIMED_OUT);
    holder.kill();

    const adapter::RootLock lock(box.context);
    int code = CGP_OK;
    std::thread([&] { code = cgp_context_lock(box.context, 100, nullptr); }).join();
    CHECK(code == CGP_E_TIMED_OUT);
}

TEST_CASE("the lock excludes a forked child that uses its parent's context", "[groups]") {
    const Sandbox box;
    box.root.create("first");
    Process holder = Process::fork([&] {
                         const adapter::RootLock lock(box.context);
                         tell("ready");
                         pause();
                     }).ready();
    CHECK(attempt(cgp_context_lock, box.context, 100) == CGP_E_TIMED_OUT);
    holder.kill();
    CHECK(box.root.try_create("second") == CGP_OK);
}

TEST_CASE("32 processes share a job, and some are killed midway", "[groups][long]") {
    const Sandbox box;
    const int steps = scaled(20, 2);
    const auto worker = [&](int number, int count) {
        return Process::fork([=, &box] {
            const Context context(box.settings);
            tell("ready");
            for (int step = 0; step < count; step++)
                run_step(context, to_string(number) + "." + to_string(step));
        });
    };
    std::vector<Process> steady;
    steady.reserve(24);
    for (int number = 0; number < 24; number++)
        steady.push_back(worker(number, steps));
    std::minstd_rand random(Catch::getSeed());
    for (int number = 100; number < 108; number++) {
        Process doomed = worker(number, 1000000).ready();
        usleep(static_cast<useconds_t>(random() % 200000));
        doomed.kill();
    }
    for (Process &process : steady)
        CHECK(process.finish() == "ready");

    // What the dead left, even half made, goes with the job.
    const Job job = share(box.root, "job");
    for (const std::string &name : job.children())
        CHECK(std::stoi(name) >= 100);
    job.destroy();
    CHECK(box.area.content().empty());
}

TEST_CASE("threads share a context and its groups", "[groups][threads][long]") {
    const Sandbox box;
    const Job common = box.root.create("common");
    std::atomic<int> winners = 0;
    Names failures(4);
    {
        std::vector<std::jthread> threads;
        threads.reserve(failures.size());
        for (size_t number = 0; number < failures.size(); number++)
            threads.emplace_back([&, number] {
                try {
                    winners += common.try_create("contested") == CGP_OK ? 1 : 0;
                    for (int step = 0; step < scaled(50, 4); step++) {
                        run_step(box.context, to_string(number));
                        common.sample();
                        expect(common.limit(memory_limit("32M")) == CGP_OK, "no limit");
                    }
                } catch (const std::exception &error) {
                    failures[number] = error.what();
                }
            });
    }
    CHECK(failures == Names(4));
    CHECK(winners == 1);
    CHECK(box.root.children() == Names{"common"});
}

TEST_CASE("reading goes on while another process removes children", "[groups][long]") {
    const Sandbox box;
    const Job job = box.root.create("job");
    const Process resident = job.create("resident").hold();
    Process remover = Process::fork([&] {
        for (int round = 0; round < scaled(200, 20); round++) {
            const Job step = job.create("step");
            step.create("task");
            step.destroy();
        }
    });
    while (alive(remover.pid())) {
        REQUIRE(job.pids() == Pids{resident.pid()});
        REQUIRE(job.sample().at(CGP_STAT_PIDS) == 1);
        REQUIRE(job.verdict() == "ok");
        try {
            job.open("step/task").sample();
        } catch (const cgp::Error &failure) {
            CAPTURE(failure.what());
            REQUIRE(failure.code() == CGP_E_GONE);
        }
    }
    CHECK(remover.finish() == silence);
}
