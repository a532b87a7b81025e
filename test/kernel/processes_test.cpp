// The three ways into a group: attach, enter and spawn.
#include "kernel.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <future>

namespace {

bool in_every_tree(int pid, const Job &job) {
    const Names controllers{"memory", "cpu",     "cpuacct", "cpuset", "pids",
                            "blkio",  "hugetlb", "devices", "freezer"};
    return std::all_of(controllers.begin(), controllers.end(), [&](const std::string &controller) {
        return cgroup_of(pid, controller) == job.cgroup_path();
    });
}

std::string found_for(const Context &context, int pid) {
    return cgp_group_name(make<adapter::Group>(cgp_context_find, context, pid).get());
}

Result try_spawn(const Job &job, const Names &command, const cgp_spawn_options *settings) {
    int32_t pid = 0;
    return attempt(cgp_group_spawn, job, argv_of(command).data(), settings, &pid);
}

void bind_to_first_cpu(int thread) {
    cpu_set_t cpus{};
    CPU_SET(0, &cpus);
    expect_system(sched_setaffinity(thread, sizeof cpus, &cpus) == 0, "bind");
}

int cpus_of(int thread) {
    cpu_set_t cpus{};
    expect_system(sched_getaffinity(thread, sizeof cpus, &cpus) == 0, "read the affinity");
    return CPU_COUNT(&cpus);
}

} // namespace

TEST_CASE("an attached process is confined, with all its threads", "[processes]") {
    const Sandbox box;
    const Job job = box.root.create("job", memory_limit("16M"));
    Process process = Process::load("threads 2 ready input anon 32M").ready();
    CHECK_FALSE(job.holds(process.pid()));
    CHECK(job.state() == 0);

    REQUIRE(job.attach({process.pid()}) == CGP_OK);
    CHECK(job.holds(process.pid()));
    CHECK(job.state() == CGP_STATE_POPULATED);
    CHECK(job.pids() == Pids{process.pid()});
    const Names threads = subdirectories("/proc/" + to_string(process.pid()) + "/task");
    CHECK(threads.size() == 3);
    for (const std::string &thread : threads)
        CHECK(in_every_tree(std::stoi(thread), job));
    process.proceed();
    CHECK(process.finish() == "signal 9");
}

TEST_CASE("pids that are bad, gone or another user's", "[processes]") {
    const Sandbox box;
    const Job job = box.root.create("job");
    const Process first = Process::load("pause");
    Process ended = Process::load("exit 0");
    ended.finish();

    CHECK(job.attach({first.pid(), 0}) == CGP_E_INVALID);
    CHECK(job.attach({first.pid(), -1}) == CGP_E_INVALID);
    CHECK(job.attach({}) == CGP_OK);
    CHECK(job.attach({ended.pid()}) == CGP_E_GONE);
    CHECK(job.pids().empty());

    const Process users = Process::fork([] {
                              become_user(ordinary_user);
                              become_load("ready pause");
                          }).ready();
    const Pids all{ended.pid(), first.pid(), users.pid()};
    auto settings = options<cgp_attach_options>();
    settings.flags = CGP_ATTACH_ONLY_UID | CGP_ATTACH_SKIP_GONE;
    settings.uid = ordinary_user;
    CHECK(attempt(cgp_group_attach, job, all.data(), all.size(), &settings) == CGP_OK);
    CHECK(job.pids() == Pids{users.pid()});
    CHECK(job.attach(all, CGP_ATTACH_SKIP_GONE) == CGP_OK);
    CHECK(job.pids() == sorted({first.pid(), users.pid()}));
}

TEST_CASE("a pid in a task stays there when it is attached to the step", "[processes]") {
    const Sandbox box;
    const Job step = box.root.create("step");
    const Job task = step.create("task");
    const Process process = task.hold();
    REQUIRE(step.attach({process.pid()}) == CGP_OK);
    CHECK(in_every_tree(process.pid(), task));
    CHECK(found_for(box.context, process.pid()) == "step/task");
    CHECK(step.holds(process.pid()));
    CHECK(step.pids(CGP_PIDS_DIRECT).empty());

    REQUIRE(step.attach({process.pid()}, CGP_ATTACH_EXACT) == CGP_OK);
    CHECK(in_every_tree(process.pid(), step));
    CHECK(found_for(box.context, process.pid()) == "step");
    CHECK(step.pids(CGP_PIDS_DIRECT) == Pids{process.pid()});
    CHECK(attempt_make<adapter::Group>(cgp_context_find, box.context, getpid()) == CGP_E_GONE);
}

TEST_CASE("one hierarchy is enough to list a job, unless it has no process", "[processes]") {
    const Sandbox box;
    const Job job = box.root.create("job");
    const Process stray = box.root.create("other").hold();
    write_file(job.directory() + "/cgroup.procs", to_string(stray.pid()));
    CHECK(job.pids(CGP_PIDS_ONE_HIERARCHY) == Pids{stray.pid()});

    const Process member = job.create("step").hold();
    const Pids both = sorted({stray.pid(), member.pid()});
    const bool apart = job.directory() != job.directory(CGP_CONTROLLER_FREEZER);
    CHECK(job.pids() == both);
    CHECK(job.pids(CGP_PIDS_ONE_HIERARCHY) == (apart ? Pids{member.pid()} : both));
}

TEST_CASE("a group holds processes and children at once", "[processes]") {
    const Sandbox box;
    const Job job = box.root.create("job", memory_limit("48M"));
    Process early = job.start("ready input anon 64M").ready();
    const Job step = job.create("step", memory_limit("16M"));
    const Process late = job.hold();
    const Process inner = step.hold();
    CHECK(job.children() == Names{"step"});
    CHECK(job.pids(CGP_PIDS_DIRECT) == sorted({early.pid(), late.pid()}));
    CHECK(job.pids() == sorted({early.pid(), late.pid(), inner.pid()}));
    CHECK(step.run("anon 32M") == "signal 9");
    early.proceed();
    CHECK(early.finish() == "signal 9");
    job.destroy();
    CHECK(box.area.content().empty());
}

TEST_CASE("a name that begins with another's is another group", "[processes]") {
    const Sandbox box;
    const Job one = box.root.create("job_1");
    const Process process = box.root.create("job_10").hold();
    CHECK_FALSE(one.holds(process.pid()));
    REQUIRE(one.attach({process.pid()}) == CGP_OK);
    CHECK(in_every_tree(process.pid(), one));
}

TEST_CASE("on v1 a process can be attached in some trees only", "[processes]") {
    if (on_v2())
        SKIP("v2 has one tree");
    const Sandbox box;
    const Job job = box.root.create("job");
    const Process process = Process::load("pause");
    const int32_t pid = process.pid();
    auto settings = options<cgp_attach_options>();
    settings.controllers = CGP_CONTROLLER_MEMORY;
    REQUIRE(attempt(cgp_group_attach, job, &pid, 1, &settings) == CGP_OK);
    CHECK(cgroup_of(pid, "memory") == job.cgroup_path());
    CHECK(cgroup_of(pid, "freezer") != job.cgroup_path());
    CHECK_FALSE(job.holds(pid));
    job.destroy();
    CHECK_FALSE(alive(pid));
}

TEST_CASE("a session is attached whole, even while it forks", "[processes]") {
    const Sandbox box;
    const Job job = box.root.create("job");
    const Job elsewhere = box.root.create("elsewhere");
    const Process bystander = elsewhere.hold();
    auto settings = options<cgp_spawn_options>();
    settings.flags = CGP_SPAWN_NEW_SESSION;
    Process leader = elsewhere.spawn(load_command("forks 3 forks 20 pause"), settings);
    REQUIRE(leader.line() == "forks: 3");
    CHECK(getsid(leader.pid()) == leader.pid());

    REQUIRE(attempt(cgp_group_attach_session, job, leader.pid(), nullptr) == CGP_OK);
    REQUIRE(leader.line() == "forks: 20");
    CHECK(job.pids().size() == 24);
    CHECK(elsewhere.pids() == Pids{bystander.pid()});
    CHECK(attempt(cgp_group_attach_session, job, 0, nullptr) == CGP_E_INVALID);
}

TEST_CASE("a child enters between fork and exec", "[processes]") {
    const Sandbox box;
    const Job job = box.root.create("job", memory_limit("16M"));
    if (GENERATE(false, true))
        job.create("step");
    const auto entry = make<adapter::Entry>(cgp_entry_open, job);
    Process child = Process::fork([&] {
                        expect_system(cgp_entry_enter(entry.get()) == CGP_OK, "enter");
                        become_load("ready input anon 32M");
                    }).ready();
    CHECK(in_every_tree(child.pid(), job));
    child.proceed();
    CHECK(child.finish() == "signal 9");

    job.destroy();
    CHECK(in_child([&] {
              errno = 0;
              expect(cgp_entry_enter(entry.get()) == CGP_E_GONE && errno != 0,
                     "entered a removed group");
          }) == silence);
}

TEST_CASE("a child that has started a thread enters with it", "[processes]") {
    const Sandbox box;
    const Job job = box.root.create("job");
    const auto entry = make<adapter::Entry>(cgp_entry_open, job);
    CHECK(in_child([&] {
              std::promise<void> entered;
              auto of_thread = std::async(std::launch::async, [&] {
                  entered.get_future().wait();
                  return read_file("/proc/thread-self/cgroup");
              });
              const int code = cgp_entry_enter(entry.get());
              entered.set_value();
              expect(code == CGP_OK && in_every_tree(getpid(), job), "it has not entered");
              expect(of_thread.get() == read_file("/proc/thread-self/cgroup"),
                     "a thread is outside");
          }) == silence);
}

TEST_CASE("a job does not inherit its supervisor's protection", "[processes]") {
    const Sandbox box(GENERATE(as<uint32_t>{}, 0, CGP_FEATURE_CLONE_INTO));
    const Job job = box.root.create("job", memory_limit("16M"));
    const std::string actions = "cat /proc/self/oom_score_adj anon 32M";
    const Setting protection("/proc/self/oom_score_adj", "-1000");
    CHECK(job.run(actions) == "0; signal 9");
    const auto entry = make<adapter::Entry>(cgp_entry_open, job);
    CHECK(in_child([&] {
              expect_system(cgp_entry_enter(entry.get()) == CGP_OK, "enter");
              become_load(actions);
          }) == "0; signal 9");
    CHECK(read_file("/proc/self/oom_score_adj") == "-1000");
}

TEST_CASE("only a process that is attached as a job loses its protection", "[processes]") {
    const Sandbox box;
    const Job job = box.root.create("job", memory_limit("16M"));
    Process process = Process::load("ready input anon 32M").ready();
    const std::string score = "/proc/" + to_string(process.pid()) + "/oom_score_adj";
    write_file(score, "-1000");
    REQUIRE(job.attach({process.pid()}) == CGP_OK);
    CHECK(read_file(score) == "-1000");
    REQUIRE(job.attach({process.pid()}, CGP_ATTACH_AS_JOB) == CGP_OK);
    REQUIRE(read_file(score) == "0");
    write_file(score, "500");
    REQUIRE(job.attach({process.pid()}, CGP_ATTACH_AS_JOB) == CGP_OK);
    CHECK(read_file(score) == "500");
    process.proceed();
    CHECK(process.finish() == "signal 9");
}

TEST_CASE("only a process that is attached as a job loses its binding", "[processes]") {
    const Sandbox box;
    const Job job = box.root.create("job", {{CGP_LIMIT_CPUS, "0-1"}});
    const Process process = job.hold("threads 2");
    const Names threads = subdirectories("/proc/" + to_string(process.pid()) + "/task");
    for (const std::string &thread : threads)
        bind_to_first_cpu(std::stoi(thread));
    REQUIRE(job.attach({process.pid()}) == CGP_OK);
    CHECK(cpus_of(process.pid()) == 1);
    REQUIRE(job.attach({process.pid()}, CGP_ATTACH_AS_JOB) == CGP_OK);
    for (const std::string &thread : threads)
        CHECK(cpus_of(std::stoi(thread)) == 2);
}

TEST_CASE("a bound launcher's job gets all its CPUs", "[processes]") {
    const Sandbox box(GENERATE(as<uint32_t>{}, 0, CGP_FEATURE_CLONE_INTO));
    const Job job = box.root.create("job", {{CGP_LIMIT_CPUS, "0-1"}});
    CHECK(in_child([&] {
              bind_to_first_cpu(0);
              const Process attached = Process::load("pause");
              expect(job.attach({attached.pid()}, CGP_ATTACH_AS_JOB) == CGP_OK, "cannot attach");
              tell(to_string(cpus_of(attached.pid())) + " " + to_string(cpus_of(job.hold().pid())));
          }) == "2 2");
}

TEST_CASE("processes that hold more than the limit cannot be attached as a job", "[processes]") {
    const Sandbox box;
    const Job job = box.root.create("job", memory_limit("16M"));
    const Job step = job.create("step");
    const Process first = Process::load("anon 10M ready pause").ready();
    const Process second = Process::load("shmem 10M ready pause").ready();
    const Result refusal = step.attach({first.pid(), second.pid()}, CGP_ATTACH_AS_JOB);
    CHECK(refusal == CGP_E_BUSY);
    CHECK(refusal.says("limit of 16 MiB"));
    CHECK(job.pids().empty());
    CHECK(step.attach({first.pid()}, CGP_ATTACH_AS_JOB) == CGP_OK);

    // A daemon attaches itself, and a launcher a child whose memory is still the launcher's.
    Process large = Process::load("anon 32M child pid pause end");
    const int forked = std::stoi(large.line().substr(5));
    CHECK(step.attach({forked}, CGP_ATTACH_AS_JOB) == CGP_OK);
    CHECK(step.attach({large.pid()}, CGP_ATTACH_AS_JOB) == CGP_E_BUSY);
    CHECK(step.attach({large.pid()}) == CGP_OK);
}

TEST_CASE("spawn gives the child what was asked for", "[processes]") {
    const Sandbox box(GENERATE(as<uint32_t>{}, 0, CGP_FEATURE_CLONE_INTO));
    const Job job = box.root.create("job");
    CHECK(in_every_tree(job.hold().pid(), job));

    const Names environment{"GREETING=hello", "PATH=/usr/bin"};
    const auto variables = argv_of(environment);
    const uint32_t group = 4242;
    auto settings = options<cgp_spawn_options>();
    settings.flags = CGP_SPAWN_SEARCH_PATH | CGP_SPAWN_SET_USER;
    settings.uid = settings.gid = ordinary_user;
    settings.groups = &group;
    settings.group_count = 1;
    settings.environment = variables.data();
    settings.directory = "/etc";
    settings.program = "sh";
    CHECK(job.spawn({"alias", "-c", "echo $0 $GREETING $HOME $PWD $(id -u) $(id -G); exit 3"},
                    settings)
              .finish() == "alias hello /etc 1000 1000 4242; exit 3");
}

TEST_CASE("spawn passes on no blocked signal, and ignored ones only on request", "[processes]") {
    const Sandbox box(GENERATE(as<uint32_t>{}, 0, CGP_FEATURE_CLONE_INTO));
    const Job job = box.root.create("job");
    const uint32_t flags = GENERATE(as<uint32_t>{}, 0, CGP_SPAWN_KEEP_IGNORED);
    CHECK(in_child([&] {
              sigset_t blocked;
              sigemptyset(&blocked);
              sigaddset(&blocked, SIGTERM);
              sigprocmask(SIG_BLOCK, &blocked, nullptr);
              signal(SIGHUP, SIG_IGN);
              auto settings = options<cgp_spawn_options>();
              settings.flags = flags;
              Process child = job.spawn(load_command("ready pause"), settings).ready();
              kill(child.pid(), SIGHUP);
              kill(child.pid(), SIGTERM);
              tell(child.finish());
          }) == (flags == 0 ? "signal 1" : "signal 15"));
}

TEST_CASE("spawn can swap the standard descriptors", "[processes]") {
    const Sandbox box;
    const Job job = box.root.create("job");
    CHECK(in_child([&] {
              dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
              auto settings = options<cgp_spawn_options>();
              settings.flags = CGP_SPAWN_STDIO;
              settings.stdio[0] = -1;
              settings.stdio[1] = STDERR_FILENO;
              settings.stdio[2] = STDOUT_FILENO;
              try_spawn(job, {"/bin/sh", "-c", "echo output; echo error >&2"}, &settings);
              wait(nullptr);
          }) == "error");
}

TEST_CASE("a program that cannot run is an error, and leaves no child", "[processes]") {
    const Sandbox box(GENERATE(as<uint32_t>{}, 0, CGP_FEATURE_CLONE_INTO));
    const Job job = box.root.create("job");
    const Result missing = try_spawn(job, {"/no/such/program"}, nullptr);
    CHECK(missing == CGP_E_EXEC);
    CHECK(missing.number == ENOENT);
    CHECK(missing.says("/no/such/program"));
    CHECK(try_spawn(job, {"/etc/passwd"}, nullptr).number == EACCES);
    CHECK(try_spawn(job, {"sh"}, nullptr) == CGP_E_EXEC);
    CHECK(try_spawn(job, {}, nullptr) == CGP_E_INVALID);
    auto settings = options<cgp_spawn_options>();
    settings.directory = "/no/such/directory";
    CHECK(try_spawn(job, {"/bin/true"}, &settings).says("/no/such/directory"));
    CHECK(job.sample().at(CGP_STAT_PIDS) == 0);
}

TEST_CASE("spawn falls back where clone3 is missing or filtered", "[processes]") {
    const int refusal = GENERATE(ENOSYS, E2BIG, EPERM);
    const Sandbox box;
    const Job job = box.root.create("job", memory_limit("16M"));
    std::string story;
    intercept([&] { story = job.run("anon 32M"); },
              [&](const SystemCall &seen) { return seen.number == SYS_clone3 ? refusal : 0; });
    CHECK(story == "signal 9");
}
