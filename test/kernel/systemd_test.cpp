// Roots that are units of systemd.
#include "kernel.hpp"

#include <cstdlib>

namespace {

// A unit's name. The unit is stopped at the end.
class Unit {
public:
    explicit Unit(const std::string &type) {
        require_guest();
        static int count = 0;
        name = "cgptest" + to_string(getpid()) + "x" + to_string(++count) + "." + type;
    }
    ~Unit() {
        const Finally stop([&] { shell("systemctl stop " + name + " || true"); });
    }
    Unit(const Unit &) = delete;
    Unit &operator=(const Unit &) = delete;

    cgp_context_options root(uint32_t flags = 0) const {
        cgp_context_options settings = rooted(CGP_ROOT_UNIT, flags);
        settings.unit = name.c_str();
        return settings;
    }
    std::string property(const std::string &key) const {
        return shell("systemctl show --value -p " + key + " " + name);
    }
    // Puts the calling process into this scope, without the library.
    void enter(bool delegated) const {
        shell("busctl call org.freedesktop.systemd1 /org/freedesktop/systemd1 "
              "org.freedesktop.systemd1.Manager StartTransientUnit 'ssa(sv)a(sa(sv))' " +
              name + " fail 2 PIDs au 1 " + to_string(getpid()) + " Delegate b " +
              (delegated ? "true" : "false") + " 0");
        expect(eventually([&] { return property("ActiveState") == "active"; }), "no scope");
    }

    std::string name;
};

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
        const std::string before = read_file("/proc/self/cgroup");
        const Job root = Context(settings).root();
        root.create(
            "job",
            {{CGP_LIMIT_MEMORY_MAX_BYTES, "16M"}, {CGP_LIMIT_CPUS, "1"}, {CGP_LIMIT_PIDS_MAX, "3"}},
            Policy(CGP_DEVICES_ALLOW, {"deny /dev/zero"}));
        root.create("idle", memory_limit("16M"));
        expect(read_file("/proc/self/cgroup") == before, "the caller has moved");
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
        CHECK(Context(unit.root(CGP_CONTEXT_KEEPER)).root().pids().size() == 1);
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

TEST_CASE("a user gets a scope from the user's own manager", "[systemd]") {
    require_guest();
    const std::string user = to_string(ordinary_user);
    shell("systemctl start user@" + user + ".service");
    const Finally stop([&] { shell("systemctl stop user@" + user + ".service"); });
    const std::string story = in_child([&] {
        become_user(ordinary_user);
        setenv("XDG_RUNTIME_DIR", ("/run/user/" + user).c_str(), 1);
        auto settings = rooted(CGP_ROOT_AUTO);
        settings.required_controllers = CGP_CONTROLLER_MEMORY;
        if (!on_v2()) {
            tell(to_string(Context::attempt(settings).code));
            return;
        }
        const Context context(settings);
        expect(contains(context.root().cgroup_path(), "/user@" + user + ".service/"), "not theirs");
        tell(run_hog(context));
        const Result result = context.root().try_create("job", {}, Policy(CGP_DEVICES_DENY));
        expect(result == CGP_E_NOT_DELEGATED, "a user's device policy: " + result.message);
    });
    // systemd hands no v1 controller to users.
    CHECK(story == (on_v2() ? "signal 9" : to_string(CGP_E_NOT_DELEGATED)));
}

TEST_CASE("a user without a manager is told how to get a cgroup", "[systemd]") {
    require_guest();
    CHECK(in_child([&] {
              become_user(ordinary_user + 1);
              const Result result = Context::attempt(rooted(CGP_ROOT_AUTO));
              expect(result == CGP_E_NOT_DELEGATED, "got " + result.message);
          }) == silence);
}
