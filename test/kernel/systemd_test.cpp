// Roots that are units of systemd.
#include "kernel.hpp"
#include "machine.hpp"
#include "unit.hpp"

#include <sched.h>
#include <sys/mount.h>

#include <cstdlib>

namespace {

// On v1, systemd moves every process in the blkio tree when the first unit needs that controller.
std::string cgroups_but_blkio(int pid) {
    return shell("grep -v :blkio: /proc/" + to_string(pid) + "/cgroup");
}

// Runs `body` as the process `pid` of a new PID namespace.
std::string in_pid_namespace(int pid, const std::function<void()> &body) {
    return in_child([&] {
        expect_system(unshare(CLONE_NEWPID) == 0, "unshare");
        tell(in_child([&] {
            unshare_mounts();
            expect_system(mount("proc", "/proc", "proc", 0, nullptr) == 0, "mount /proc");
            write_file("/proc/sys/kernel/ns_last_pid", to_string(pid - 1));
            tell(in_child(body));
        }));
    });
}

} // namespace

TEST_CASE("a scope holds its caller, and ends with it", "[systemd]") {
    const Unit unit("scope");
    Process caller = Process::fork([&] {
        auto settings = unit.root();
        settings.slice = "batch.slice";
        const Context context(settings);
        tell(run_hog(context));
        for (int round = 0; round < 10; round++)
            expect(Context(settings).root().cgroup_path() == context.root().cgroup_path(), "moved");
        tell(cgroup_of(getpid()));
        listen();
    });
    CHECK(caller.line() == "signal 9");
    CHECK(caller.line() == "/batch.slice/" + unit.name + (on_v2() ? "/supervisor" : ""));
    CHECK(unit.property("Delegate") == "yes");
    CHECK(unit.property("TasksMax") == "infinity");
    CHECK(unit.property("ActiveState") == "active");
    caller.kill();
    CHECK(eventually([&] { return !exists(mount_of("memory") + "/batch.slice/" + unit.name); }));
}

TEST_CASE("jobs stay confined through reloads and their daemon's restart", "[systemd]") {
    const Unit unit(GENERATE("scope", "service"));
    const Unit daemon("scope");
    const auto settings = unit.root(CGP_CONTEXT_KEEPER);
    Process supervisor = Process::fork([&] {
        daemon.enter(false);
        const std::string before = cgroups_but_blkio(getpid());
        const Job root = Context(settings).root();
        root.create(
            "job",
            {{CGP_LIMIT_MEMORY_MAX_BYTES, "16M"}, {CGP_LIMIT_CPUS, "1"}, {CGP_LIMIT_PIDS_MAX, "3"}},
            Policy(CGP_DEVICES_ALLOW, {"deny /dev/zero"}));
        root.create("idle", memory_limit("16M"));
        expect(cgroups_but_blkio(getpid()) == before, "the caller has moved");
        tell("ready");
        pause();
    });
    REQUIRE(supervisor.line() == "ready");

    const Job job = Context(settings).root().open("job");
    Process process = job.start("ready input widen open /dev/zero r forks 5 anon 32M").ready();
    shell("systemctl stop " + daemon.name +
          " && systemctl daemon-reload && systemctl daemon-reexec"
          " && systemd-run -q --wait -p CPUQuota=50% -p IOWeight=50 true");
    CHECK(supervisor.finish() == "signal 15");
    CHECK(Context(settings).root().open("job").holds(process.pid()));
    process.proceed();
    CHECK(process.finish() == "cpus: 1; open: EPERM; forks: 2; signal 9");
    CHECK(Context(settings).root().open("idle").run("anon 32M") == "signal 9");
    job.destroy();
    CHECK(unit.property("ActiveState") == "active");
}

TEST_CASE("a service needs no helper, and keeps its groups until it is stopped", "[systemd]") {
    const Unit unit("service");
    const Job root = Context(unit.root()).root();
    CHECK(root.pids().empty());
    const Job job = root.create("job", memory_limit("16M"));
    CHECK(job.run("anon 32M") == "signal 9");
    shell("systemctl daemon-reload");
    CHECK(job.verdict() == "oom_limit");

    Process process = job.hold();
    shell("systemctl stop " + unit.name);
    CHECK(process.finish() == "signal 15");
    CHECK(Context(unit.root()).root().children().empty());
}

TEST_CASE("a service that has a main process of its own still serves", "[systemd]") {
    const Unit unit("service");
    shell("systemd-run -q -p Delegate=yes -p Type=exec --unit " + unit.name + " sleep infinity");
    CHECK(run_hog(Context(unit.root())) == "signal 9");
    CHECK(alive(std::stoi(unit.property("MainPID"))));
}

TEST_CASE("a scope's keeper says what it is, and jobs outlive it", "[systemd]") {
    const Unit unit("scope");
    const Job root = Context(unit.root(CGP_CONTEXT_KEEPER)).root();
    const int keeper = root.pids().at(0);
    CHECK(eventually([&] {
        return shell("ps -o args= " + to_string(keeper))
            .starts_with("libcgplugin keeps " + unit.name);
    }));
    const Job job = root.create("job", memory_limit("16M"));
    Process process = job.start("ready input say alive anon 32M").ready();
    kill(keeper, SIGKILL);
    REQUIRE(eventually([&] { return !alive(keeper); }));
    CHECK(unit.property("ActiveState") == "active");
    CHECK(Context(unit.root(CGP_CONTEXT_KEEPER)).root().pids().size() == 2);
    process.proceed();
    CHECK(process.finish() == "alive; signal 9");
}

TEST_CASE("a caller in a PID namespace moves no namesake of the host's", "[systemd]") {
    const Unit login("scope");
    const Unit kept("scope");
    const Process namesake = Process::load("pause");
    const std::string before = cgroups_but_blkio(namesake.pid());
    CHECK(in_child([&] {
              login.enter(false);
              tell(in_pid_namespace(namesake.pid(), [] {
                  tell(run_hog(Context(rooted(CGP_ROOT_AUTO, CGP_CONTEXT_TEMPORARY))));
              }));
              // The keeper would be the second process after the caller.
              tell(in_pid_namespace(namesake.pid() - 2, [&] {
                  tell(to_string(Context::attempt(kept.root(CGP_CONTEXT_KEEPER)).code));
              }));
          }) == "signal 9; " + to_string(CGP_E_UNSUPPORTED));
    CHECK(cgroups_but_blkio(namesake.pid()) == before);
}

TEST_CASE("the automatic root never leaves the limits of the caller's unit", "[systemd]") {
    const std::string limit = GENERATE(
        as<std::string>{}, "MemoryMax=500M", "CPUQuota=150%", "TasksMax=50", "DevicePolicy=closed",
        on_v2() ? "AllowedCPUs=0" : "BlockIOReadBandwidth='/dev/vdb 1G'");
    CAPTURE(limit);
    const Unit unit("scope");
    CHECK(in_child([&] {
              unit.enter(false);
              unit.set(limit);
              const std::string before = read_file("/proc/self/cgroup");
              const Result result = Context::attempt(rooted(CGP_ROOT_AUTO));
              expect(result == CGP_E_NOT_DELEGATED && result.says(unit.name + " Delegate=yes"),
                     "got " + result.message);
              expect(read_file("/proc/self/cgroup") == before, "the caller has moved");
          }) == silence);
}

TEST_CASE("a new scope keeps the limits of the caller's slice, and its task limit", "[systemd]") {
    const Unit slice("slice");
    const Unit login("scope");
    CHECK(in_child([&] {
              login.enter(false, slice.name);
              slice.set("MemoryMax=400M TasksMax=33%");
              login.set("CPUWeight=50");
              const Job root = Context(rooted(CGP_ROOT_AUTO, CGP_CONTEXT_TEMPORARY)).root();
              const Limits limits = root.limits();
              tell(to_string(limits.at(CGP_LIMIT_MEMORY_MAX_BYTES) / MiB));
              tell(to_string(limits.at(CGP_LIMIT_PIDS_MAX)));
          }) == "400; " + shell("systemctl show --value -p DefaultTasksMax"));
}

TEST_CASE("the automatic root stays in a limited cgroup that is no unit", "[systemd]") {
    const Sandbox box;
    const Job slot = box.root.create("slot", memory_limit("200M"));
    const bool alone = GENERATE(true, false);
    std::optional<Process> neighbour;
    if (!alone)
        neighbour.emplace(slot.hold());
    const std::string story = in_child([&] {
        if (!on_v2()) {
            box.area.prepare();
            write_file(mount_of("systemd") + box.area.path() + "/cgroup.procs", "0");
        }
        expect(slot.attach({getpid()}) == CGP_OK, "cannot attach");
        const auto settings = rooted(CGP_ROOT_AUTO, CGP_CONTEXT_TEMPORARY);
        const Result result = Context::attempt(settings);
        tell(result == CGP_OK ? Context(settings).root().cgroup_path() : result.message);
        expect(slot.holds(getpid()), "the caller has left");
    });
    if (alone || !on_v2())
        CHECK(story == slot.cgroup_path());
    else
        CHECK_THAT(story, ContainsSubstring("memory_max_bytes") && !ContainsSubstring("has left"));
}

TEST_CASE("other units' I/O and device settings move no job", "[systemd]") {
    if (on_v2())
        SKIP("only on v1 does systemd move processes to enable a controller");
    const Unit slice("slice");
    const Unit service("service");
    const Unit own("scope");
    const std::string kind = GENERATE("service", "new scope", "delegated scope");
    CAPTURE(kind);
    CHECK(in_child([&] {
              own.enter(kind == "delegated scope", slice.name);
              auto settings = kind == "service" ? service.root() : rooted(CGP_ROOT_AUTO);
              settings.slice = slice.name.c_str();
              const Job job = Context(settings).root().create("job");
              const Process process = job.hold();
              shell("systemd-run -q --wait --slice " + slice.name +
                    " -p IOWeight=50 -p DevicePolicy=closed true");
              expect(job.holds(process.pid()),
                     read_file("/proc/" + to_string(process.pid()) + "/cgroup"));
              job.destroy();
          }) == silence);
    CHECK(eventually([] { return !contains(shell("systemctl --plain"), "-controllers-cgptest"); }));
}

TEST_CASE("a unit's root gets hugetlb, which systemd does not enable", "[systemd]") {
    const Unit slice("slice");
    const Unit unit("service");
    const Setting pool("/proc/sys/vm/nr_hugepages", "4");
    auto settings = unit.root();
    settings.slice = slice.name.c_str();
    const std::string limit = to_string(huge_pages(2));
    const Job job = Context(settings).root().create(
        "job", {{CGP_LIMIT_HUGETLB_MAX_BYTES, limit, huge_pages(1)}});
    shell("systemctl daemon-reload");
    CHECK(job.run("hugetlb " + to_string(huge_pages(4))) == "hugetlb: ENOMEM");
    Process process = job.start("hugetlb " + limit + " pause");
    REQUIRE(process.line() == "hugetlb: ok");
    CHECK(job.sample().at(CGP_STAT_HUGETLB_BYTES) == huge_pages(2));
    process.kill();
    CHECK(job.sample().at(CGP_STAT_HUGETLB_BYTES) == 0);
    CHECK(job.sample().at(CGP_STAT_HUGETLB_PEAK_BYTES) == huge_pages(2));
}

TEST_CASE("a full /run is named, and a start works once there is room", "[systemd]") {
    const Unit unit(GENERATE("scope", "service"));
    {
        const Finally clear([] { shell("rm /run/filler"); });
        shell("fallocate -l $(df -B1 --output=avail /run | tail -1) /run/filler");
        const Result result = Context::attempt(unit.root(CGP_CONTEXT_KEEPER));
        CHECK(result == CGP_E_SYSTEM);
        CHECK(result.says("/run is full"));
    }
    CHECK(Context::attempt(unit.root(CGP_CONTEXT_KEEPER)) == CGP_OK);
}

TEST_CASE("cold starts succeed, alone and side by side", "[systemd][long]") {
    for (int round = 0; round < scaled(200, 3); round++) {
        const Unit unit(round % 2 == 0 ? "scope" : "service");
        std::vector<Process> starters;
        const int together = round % 3 == 2 ? 1 : 4;
        starters.reserve(together);
        for (int number = 0; number < together; number++)
            starters.push_back(Process::fork([&] {
                const Context context(unit.root(CGP_CONTEXT_KEEPER));
                const Job job = context.root().create(to_string(number), memory_limit("16M"));
                job.destroy();
                tell(context.root().cgroup_path());
            }));
        for (Process &starter : starters)
            CHECK(starter.finish() == "/system.slice/" + unit.name);
        CHECK(Context(unit.root(CGP_CONTEXT_KEEPER)).root().pids().size() ==
              (unit.name.ends_with(".scope") ? 1 : 0));
    }
}

TEST_CASE("a unit is started again after it has ended or failed", "[systemd][long]") {
    SECTION("a scope, just as its last process has gone") {
        const Unit unit("scope");
        for (int round = 0; round < scaled(50, 4); round++)
            CHECK(in_child([&] { Context(unit.root()).root().create("job").destroy(); }) ==
                  silence);
    }
    SECTION("a failed service of the same name") {
        const Unit unit("service");
        shell("! systemd-run -q --wait --unit " + unit.name + " false");
        REQUIRE(unit.property("ActiveState") == "failed");
        CHECK(run_hog(Context(unit.root())) == "signal 9");
    }
}

TEST_CASE("a unit that is not delegated, or badly named, is refused", "[systemd]") {
    Unit unit("service");
    shell("systemd-run -q --unit " + unit.name + " sleep infinity");
    CHECK(Context::attempt(unit.root()) == CGP_E_NOT_DELEGATED);
    CHECK(unit.property("ActiveState") == "active");

    auto settings = unit.root();
    for (const char *name : {"", "plain", "a.timer", "a/b.scope", "two words.scope"}) {
        CAPTURE(name);
        settings.unit = name;
        CHECK(Context::attempt(settings) == CGP_E_INVALID);
    }
}

TEST_CASE("the automatic root is a delegated unit, or else a new scope", "[systemd]") {
    const bool delegated = GENERATE(true, false);
    const Unit unit("scope");
    CHECK(in_child([&] {
              unit.enter(delegated);
              const Context context(rooted(CGP_ROOT_AUTO));
              const std::string path = context.root().cgroup_path();
              expect(path.ends_with(".scope") && path.ends_with(unit.name) == delegated, path);
              expect(Context(rooted(CGP_ROOT_AUTO)).root().cgroup_path() == path, "it has moved");
              tell(run_hog(context));
          }) == "signal 9");
}

TEST_CASE("a caller that was taken out of its automatic scope returns to it", "[systemd]") {
    const Unit first("scope");
    const Unit second("scope");
    CHECK(in_child([&] {
              first.enter(false);
              const Job root = Context(rooted(CGP_ROOT_AUTO)).root();
              const Job job = root.create("job");
              const Process running = job.hold();
              second.enter(false);
              const Job again = Context(rooted(CGP_ROOT_AUTO)).root();
              expect(again.cgroup_path() == root.cgroup_path(), again.cgroup_path());
              tell(again.children().front());
              job.destroy();
          }) == "job");
}

TEST_CASE("a user gets a scope from the user's own manager", "[systemd]") {
    require_guest();
    const UserManager manager;
    const std::string story = in_child([&] {
        UserManager::log_in();
        auto settings = rooted(CGP_ROOT_AUTO);
        settings.required_controllers = CGP_CONTROLLER_MEMORY;
        if (!on_v2()) {
            tell(to_string(Context::attempt(settings).code));
            return;
        }
        const Context context(settings);
        expect(contains(context.root().cgroup_path(), "/" + manager.name + "/"), "not theirs");
        tell(run_hog(context));
        const Result result = context.root().try_create("job", {}, Policy(CGP_DEVICES_DENY));
        expect(result == CGP_E_NOT_DELEGATED, "a user's device policy: " + result.message);
    });
    // systemd hands no v1 controller to users.
    CHECK(story == (on_v2() ? "signal 9" : to_string(CGP_E_NOT_DELEGATED)));
}

TEST_CASE("a user's scope never leaves a device filter, which only root can list", "[systemd]") {
    require_guest();
    if (!on_v2())
        SKIP("systemd hands no v1 controller to users");
    const UserManager manager;
    for (const char *policy : {"DevicePolicy=closed", "DeviceAllow='/dev/null rw'"}) {
        CAPTURE(policy);
        const Unit unit("scope");
        CHECK(in_child([&] {
                  unit.enter(false);
                  unit.set(policy);
                  UserManager::log_in();
                  const Result result = Context::attempt(rooted(CGP_ROOT_AUTO));
                  expect(result == CGP_E_NOT_DELEGATED && result.says("device policy"),
                         "got " + result.message);
              }) == silence);
    }
}

TEST_CASE("a user's unit is not taken for delegated when its manager cannot be asked",
          "[systemd]") {
    require_guest();
    if (!on_v2())
        SKIP("systemd hands no v1 controller to users");
    const UserManager manager;
    const Unit unit("scope");
    CHECK(in_child([&] {
              UserManager::log_in();
              unit.enter(false, "app.slice");
              unsetenv("XDG_RUNTIME_DIR");
              const Result result = Context::attempt(rooted(CGP_ROOT_AUTO));
              expect(result == CGP_E_NOT_DELEGATED && result.says("XDG_RUNTIME_DIR"),
                     "got " + result.message);
          }) == silence);
}

TEST_CASE("hierarchies that another mount hides give no automatic root", "[systemd]") {
    const Unit unit("scope");
    CHECK(in_child([&] {
              unit.enter(false);
              unshare_mounts();
              expect_system(mount("none", "/sys/fs", "tmpfs", 0, nullptr) == 0, "mount");
              const Result result = Context::attempt(rooted(CGP_ROOT_AUTO));
              expect(result == CGP_E_NOT_DELEGATED && result.says("hides"),
                     "got " + result.message);
          }) == silence);
}

TEST_CASE("units are not taken for ended where systemd's hierarchy is hidden", "[systemd]") {
    if (on_v2())
        SKIP("only v1 has trees that systemd does not manage");
    const Unit unit("service");
    const Job job = Context(unit.root()).root().create("job");
    CHECK(in_child([&] {
              unshare_mounts();
              shell("mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup && mkdir freezer && "
                    "mount -t cgroup -o freezer none freezer");
              Context::attempt(rooted(CGP_ROOT_AUTO));
          }) == silence);
    CHECK(exists(mount_of("freezer") + job.cgroup_path()));
    job.destroy();
}

TEST_CASE("a user without a manager is told how to get a cgroup", "[systemd]") {
    require_guest();
    CHECK(in_child([&] {
              become_user(ordinary_user + 1);
              const Result result = Context::attempt(rooted(CGP_ROOT_AUTO));
              expect(result == CGP_E_NOT_DELEGATED, "got " + result.message);
          }) == silence);
}
