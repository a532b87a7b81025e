// CGP_SPAWN_PRIVATE_TMP.
#include "kernel.hpp"

#include <linux/capability.h>
#include <sys/syscall.h>

namespace {

Process start_private(const Job &job, const Names &command) {
    auto settings = options<cgp_spawn_options>();
    settings.flags = CGP_SPAWN_PRIVATE_TMP | CGP_SPAWN_SEARCH_PATH;
    return job.spawn(command, settings);
}

uint64_t shared_memory(const Job &job) {
    return job.sample(CGP_SAMPLE_MEMORY).at(CGP_STAT_MEMORY_SHMEM_BYTES);
}

} // namespace

TEST_CASE("a private /tmp starts empty, is charged to the job, and ends with it", "[tmp]") {
    const Sandbox box;
    const Job job = box.root.create("job");
    shell("touch /tmp/hosts /dev/shm/hosts");
    const Finally clean([] { shell("rm /tmp/hosts /dev/shm/hosts"); });
    const std::string mounts = read_file("/proc/self/mountinfo");
    const std::string segments = read_file("/proc/sysvipc/shm");

    Process process = start_private(job, {"sh", "-ec",
                                          "find /tmp /dev/shm -mindepth 1; ipcmk -M 4096 >/tmp/id;"
                                          "fallocate -l 8M /tmp/a; fallocate -l 8M /dev/shm/b;"
                                          "stat -c %a /tmp; read line"});
    CHECK(process.line() == "1777");
    CHECK(eventually([&] { return shared_memory(job) >= 15 * MiB; }));
    CHECK_FALSE(exists("/tmp/a"));
    CHECK_FALSE(exists("/dev/shm/b"));
    CHECK(read_file("/proc/self/mountinfo") == mounts);
    CHECK(read_file("/proc/sysvipc/shm") == segments);
    process.kill();
    CHECK(eventually([&] { return shared_memory(job) < MiB; }));
}

TEST_CASE("a user gets a private /tmp, and no privilege with it", "[tmp]") {
    if (!on_v2())
        SKIP("only v2 delegates to users");
    const Sandbox box;
    const Job theirs = box.root.create("theirs");
    call(cgp_group_delegate, theirs, ordinary_user, ordinary_user);
    const std::string path = theirs.cgroup_path();
    CHECK(in_child([&] {
              expect(theirs.attach({getpid()}) == CGP_OK, "cannot attach");
              become_user(ordinary_user);
              tell(start_private(Context(rooted_at(path)).root().create("job"),
                                 {"sh", "-ec",
                                  "touch /tmp/theirs; stat -c %u /tmp/*;"
                                  "grep -c '^CapEff:.0*$' /proc/self/status"})
                       .finish());
          }) == to_string(ordinary_user) + "; 1");
    CHECK_FALSE(exists("/tmp/theirs"));
}

TEST_CASE("a job that cannot have its private /tmp does not run", "[tmp]") {
    const Sandbox box;
    const Job job = box.root.create("job");
    const ScratchFile trace;
    CHECK(in_child([&] {
              __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
              std::array<__user_cap_data_struct, 2> sets{};
              expect_system(syscall(SYS_capget, &header, sets.data()) == 0, "capget");
              sets[0].effective &= ~(1U << CAP_SYS_ADMIN);
              expect_system(syscall(SYS_capset, &header, sets.data()) == 0, "capset");

              auto settings = options<cgp_spawn_options>();
              settings.flags = CGP_SPAWN_PRIVATE_TMP;
              int32_t pid = 0;
              const Result result =
                  attempt(cgp_group_spawn, job,
                          argv_of(load_command("touch " + trace.path())).data(), &settings, &pid);
              expect(result == CGP_E_UNSUPPORTED && result.says("CAP_SYS_ADMIN"), result.message);
          }) == silence);
    CHECK_FALSE(exists(trace.path()));
}
