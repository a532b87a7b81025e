// Finding a root, in the environments that hosts provide. Units are in systemd_test.cpp.
#include "kernel.hpp"

#include <sched.h>
#include <sys/mount.h>

namespace {

void hide_systemd() {
    unshare_mounts();
    expect_system(mount("tmpfs", "/run", "tmpfs", 0, nullptr) == 0, "mount /run");
}

std::string enabled_in(const std::string &path) {
    return read_file(mount_of("unified") + path + "/cgroup.subtree_control");
}

} // namespace

TEST_CASE("the hierarchy, controllers and features are the host's", "[roots]") {
    const Sandbox box;
    const uint32_t hierarchy = mode() == Mode::v1   ? CGP_HIERARCHY_V1
                               : mode() == Mode::v2 ? CGP_HIERARCHY_V2
                                                    : CGP_HIERARCHY_HYBRID;
    uint32_t host = 0;
    call(cgp_host_hierarchy, &host);
    CHECK(host == hierarchy);
    CHECK(cgp_context_hierarchy(box.context) == hierarchy);

    const uint32_t unified = mode() == Mode::v1 ? 0 : CGP_CONTROLLER_UNIFIED;
    const uint32_t all = (CGP_CONTROLLER_UNIFIED - 1) | unified;
    CHECK(cgp_context_controllers(box.context) == all);
    CHECK(cgp_context_v2_controllers(box.context) == (on_v2() ? all : unified));

    const uint32_t lacking =
        (linux_at_least(6, 1) ? 0 : CGP_FEATURE_PIDS_PEAK) |
        (linux_at_least(5, 19) || !on_v2() ? 0 : CGP_FEATURE_MEMORY_PEAK | CGP_FEATURE_RECLAIM) |
        (linux_at_least(5, 14) ? 0 : CGP_FEATURE_KILL);
    const uint32_t everywhere =
        CGP_FEATURE_MEMORY_PEAK | CGP_FEATURE_FREEZE | CGP_FEATURE_SWAP | CGP_FEATURE_PIDS_PEAK;
    const uint32_t features = box.context.features();
    CHECK((features & everywhere) == (everywhere & ~lacking));
    if (on_v2())
        CHECK(features == ((2 * CGP_FEATURE_PIDS_PEAK - 1) & ~lacking));
    CHECK(Sandbox(CGP_FEATURE_SWAP).context.features() == (features & ~CGP_FEATURE_SWAP));
    CHECK(box.area.content().empty());
}

TEST_CASE("a path is given as /proc shows it, or under a mount", "[roots]") {
    const Area area;
    CHECK(Context::attempt(rooted_at(area.path())) == CGP_E_GONE);
    area.prepare("/root");
    const std::string path = area.path() + "/root";
    for (const std::string &spelling : {path, path + "/", mount_of("memory") + path}) {
        const Context context(rooted_at(spelling));
        CHECK(context.root().cgroup_path(CGP_CONTROLLER_PIDS) == path);
    }
    CHECK(run_hog(Context(rooted_at(path))) == "signal 9");
    for (const std::string &bad : Names{"", "relative", path + "/../..", path + "\n"}) {
        CAPTURE(bad);
        CHECK(Context::attempt(rooted_at(bad, CGP_CONTEXT_CREATE)) == CGP_E_INVALID);
    }
}

TEST_CASE("nothing above the root is written without leave", "[roots]") {
    if (!on_v2())
        SKIP("only v2 enables controllers in ancestors");
    const Area area;
    area.prepare();
    const std::string path = area.path() + "/root";
    auto settings = rooted_at(path, CGP_CONTEXT_CREATE);
    const Result refused = Context(settings).root().try_create("job", memory_limit("16M"));
    CHECK(refused == CGP_E_NOT_DELEGATED);
    CHECK(refused.says("memory"));
    settings.required_controllers = CGP_CONTROLLER_MEMORY;
    CHECK(Context::attempt(settings) == CGP_E_NOT_DELEGATED);
    CHECK(enabled_in(area.path()).empty());

    settings.flags |= CGP_CONTEXT_ENABLE_ANCESTORS;
    settings.controllers = CGP_CONTROLLER_MEMORY;
    CHECK(run_hog(Context(settings)) == "signal 9");
    CHECK(enabled_in(area.path()) == "memory");
}

TEST_CASE("the caller's own cgroup stays the root however often it is opened", "[roots]") {
    const Area area;
    area.prepare();
    const uint32_t kind = GENERATE(as<uint32_t>{}, CGP_ROOT_SELF, CGP_ROOT_AUTO);
    CHECK(in_child([&] {
              hide_systemd();
              area.move(getpid());
              for (int round = 0; round < 10; round++) {
                  const Context context(rooted(kind));
                  const std::string path = context.root().cgroup_path();
                  expect(path == area.path(), "the root has moved to " + path);
                  context.root().create("job").destroy();
              }
              tell(run_hog(Context(rooted(kind))));
              tell(cgroup_of(getpid()));
          }) == "signal 9; " + area.path() + (on_v2() ? "/supervisor" : ""));
}

TEST_CASE("a temporary root undoes what opening did", "[roots]") {
    const Area area;
    area.prepare();
    const std::string path = area.path() + "/made/for/this";
    auto settings = rooted(CGP_ROOT_SELF, CGP_CONTEXT_TEMPORARY);
    settings.leaf = "own";
    if (GENERATE(false, true))
        settings = rooted_at(path, CGP_CONTEXT_TEMPORARY | CGP_CONTEXT_CREATE |
                                       CGP_CONTEXT_ENABLE_ANCESTORS);
    CHECK(in_child([&] {
              if (settings.root == CGP_ROOT_SELF)
                  area.move(getpid());
              const std::string before = read_file("/proc/self/cgroup");
              tell(run_hog(Context(settings)));
              expect(read_file("/proc/self/cgroup") == before, "the caller has not moved back");
          }) == "signal 9");
    CHECK(area.content().empty());
}

TEST_CASE("a temporary root is removed by its last user, whoever made it", "[roots]") {
    const Area area;
    area.prepare();
    const std::string path = area.path() + "/shared/root";
    const auto settings =
        rooted_at(path, CGP_CONTEXT_TEMPORARY | CGP_CONTEXT_CREATE | CGP_CONTEXT_ENABLE_ANCESTORS);
    Process maker = Process::fork([&] {
                        const Context context(settings);
                        tell("ready");
                        listen();
                    }).ready();
    {
        const Context last(settings);
        if (GENERATE(true, false))
            maker.proceed();
        else
            kill(maker.pid(), SIGKILL);
        maker.finish();
        CHECK(run_hog(last) == "signal 9");
    }
    CHECK(area.content().empty());
}

TEST_CASE("the other processes in a shell's cgroup are never moved or limited", "[roots]") {
    const Area area;
    area.prepare();
    const Process neighbour = Process::load("pause");
    area.move(neighbour.pid());
    const std::string before = read_file("/proc/" + to_string(neighbour.pid()) + "/cgroup");
    CHECK(in_child([&] {
              hide_systemd();
              area.move(getpid());
              const Result result = Context::attempt(rooted(CGP_ROOT_SELF, CGP_CONTEXT_TEMPORARY));
              expect(result == (on_v2() ? CGP_E_NOT_DELEGATED : CGP_OK),
                     "unexpected: " + result.message);
              expect(!on_v2() || result.says("systemd-run"),
                     "no way out is named: " + result.message);
              expect(read_file("/proc/self/cgroup") == before, "the caller has moved");
              expect(Context::attempt(rooted(CGP_ROOT_AUTO)).code == result.code, "auto differs");
          }) == silence);
    CHECK(read_file("/proc/" + to_string(neighbour.pid()) + "/cgroup") == before);
    CHECK(area.content().empty());
}

TEST_CASE("a threaded cgroup is refused as the root", "[roots]") {
    if (!on_v2())
        SKIP("only v2 has threaded cgroups");
    const Area area;
    area.prepare();
    const std::string path = area.path() + "/threads";
    shell("cd " + mount_of("unified") + area.path() +
          " && mkdir threads && echo threaded >threads/cgroup.type");
    for (const std::string &root : {path, area.path()}) {
        const Result result = Context::attempt(rooted_at(root));
        CHECK(result == CGP_E_UNSUPPORTED);
        CHECK(result.says("threaded"));
    }
}

TEST_CASE("a cgroup namespace is a root, with or without nsdelegate", "[roots]") {
    const bool boundary = on_v2() && GENERATE(true, false);
    const auto remount = [](bool delegating) {
        if (on_v2())
            REQUIRE(mount(nullptr, mount_of("unified").c_str(), nullptr, MS_REMOUNT,
                          delegating ? "nsdelegate,memory_recursiveprot" : "") == 0);
    };
    remount(boundary);
    const Finally restore([&] { remount(true); });
    const Area area;
    area.prepare();
    CHECK(in_child([&] {
              hide_systemd();
              area.move(getpid());
              expect_system(unshare(CLONE_NEWCGROUP) == 0, "unshare");
              // As in a container: mounts of its own, whose top is the namespace's.
              expect_system(umount2("/sys/fs/cgroup", MNT_DETACH) == 0, "umount");
              shell(on_v2() ? "mount -t cgroup2 none /sys/fs/cgroup"
                            : "mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup && "
                              "for c in memory freezer; do mkdir $c && "
                              "mount -t cgroup -o $c none $c; done");
              const Context context(rooted(CGP_ROOT_AUTO));
              tell(context.root().cgroup_path());
              tell(run_hog(context));
          }) == "/; signal 9");
}

TEST_CASE("processes of another pid namespace are not taken for pid 0", "[roots]") {
    const Sandbox box(GENERATE(as<uint32_t>{}, 0, CGP_FEATURE_KILL));
    const Job job = box.root.create("job");
    const Process foreigner = job.hold();
    CHECK(in_child([&] {
              setpgid(0,
                      0); // a signal to pid 0 would reach this process and its child, and no more
              expect_system(unshare(CLONE_NEWPID) == 0, "unshare");
              const std::string story = in_child([&] {
                  unshare_mounts();
                  expect_system(mount("proc", "/proc", "proc", 0, nullptr) == 0, "mount /proc");
                  const Job seen = Context(box.settings).root().open("job");
                  expect(seen.pids().empty(), "foreign pids are listed");
                  call(cgp_group_signal, seen, SIGTERM);
                  attempt(cgp_group_kill, seen, 200);
                  seen.try_create("step");
                  expect(!contains(read_file("/proc/self/cgroup"), "/job"), "the caller has moved");
              });
              expect(story.empty(), story);
          }) == silence);
}

TEST_CASE("a read-only mount is named as the obstacle, and can still be read", "[roots]") {
    const Sandbox box;
    box.root.create("job", memory_limit("16M"));
    CHECK(in_child([&] {
              unshare_mounts();
              expect_system(mount(nullptr, mount_of("memory").c_str(), nullptr,
                                  MS_REMOUNT | MS_BIND | MS_RDONLY, nullptr) == 0,
                            "remount");
              auto settings = rooted_at(box.area.path());
              settings.required_controllers = CGP_CONTROLLER_MEMORY;
              const Result result = Context::attempt(settings);
              expect(result == CGP_E_NOT_DELEGATED && result.says("read-only"),
                     "got " + result.message);
              settings.flags = CGP_CONTEXT_READ_ONLY;
              Context(settings).root().open("job").sample().at(CGP_STAT_MEMORY_CHARGED_BYTES);
          }) == silence);
}

TEST_CASE("a missing controller, or no cgroups at all, is named", "[roots]") {
    const Sandbox box;
    CHECK(in_child([&] {
              unshare_mounts();
              auto settings = rooted_at(box.area.path());
              if (!on_v2()) {
                  expect_system(umount2(mount_of("pids").c_str(), MNT_DETACH) == 0, "umount");
                  const Job job = Context(settings).root().create("job", memory_limit("16M"));
                  const Result result = job.limit({{CGP_LIMIT_PIDS_MAX, "5"}});
                  expect(result == CGP_E_UNSUPPORTED && result.says("pids"),
                         "got " + result.message);
                  expect(!job.sample().has(CGP_STAT_PIDS), "pids are counted");
                  settings.required_controllers = CGP_CONTROLLER_PIDS;
                  expect(Context::attempt(settings).says("pids"), "the controller is not named");
              }
              expect_system(umount2("/sys/fs/cgroup", MNT_DETACH) == 0, "umount");
              const Result result = Context::attempt(settings);
              expect(result == CGP_E_UNSUPPORTED && result.says("mount"), "got " + result.message);
          }) == silence);
}

// Debian's kernels lack real-time group scheduling, so its refusal is injected.
TEST_CASE("real-time tasks are named when the cpu controller cannot be enabled", "[roots]") {
    if (!on_v2())
        SKIP("only v2 enables controllers");
    const Area area;
    area.prepare();
    auto settings = rooted_at(area.path());
    settings.required_controllers = CGP_CONTROLLER_CPU;
    std::string message;
    intercept(
        [&] {
            try {
                Context(settings).root().create("job", {{CGP_LIMIT_CPU_WEIGHT, "50"}});
            } catch (const cgp::Error &failure) {
                message = failure.what();
            }
        },
        [](const SystemCall &seen) {
            const Names words = split(seen.written(), ' ');
            return std::count(words.begin(), words.end(), "+cpu") > 0 ? EINVAL : 0;
        });
    CAPTURE(message);
    CHECK(contains(message, "cpu"));
    CHECK(contains(message, "real-time"));
}

TEST_CASE("a read-only context needs no privilege, and writes nothing", "[roots]") {
    const Sandbox box;
    const Process process = box.root.create("job", memory_limit("16M")).hold();
    const uint32_t user = GENERATE(0U, ordinary_user);
    CHECK(in_child([&] {
              become_user(user);
              const Job job =
                  Context(rooted_at(box.area.path(), CGP_CONTEXT_READ_ONLY)).root().open("job");
              expect(job.pids() == Pids{process.pid()} && job.verdict() == "ok" &&
                         job.sample().at(CGP_STAT_PIDS) == 1 &&
                         job.limits().at(CGP_LIMIT_MEMORY_MAX_BYTES) == 16 * MiB,
                     "the job is misread");
              for (const Result &result :
                   {job.try_create("step"), job.limit(memory_limit("32M")), job.attach({getpid()}),
                    job.set_devices(Policy(CGP_DEVICES_DENY)), attempt(cgp_group_freeze, job, 0),
                    attempt(cgp_group_thaw, job), attempt(cgp_group_signal, job, SIGKILL),
                    attempt(cgp_group_kill, job, 0),
                    attempt(cgp_group_destroy, job, nullptr, nullptr),
                    attempt(cgp_group_remove, job), attempt(cgp_group_delegate, job, 1, 1),
                    attempt(cgp_group_write, job, CGP_CONTROLLER_PIDS, "pids.max", "1"),
                    attempt_make<adapter::Entry>(cgp_entry_open, job)})
                  expect(result.says("read-only"), "not refused as read-only: " + result.message);
          }) == silence);
    CHECK(alive(process.pid()));
}
