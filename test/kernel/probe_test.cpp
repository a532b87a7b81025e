// The life of the memory probe, and what happens when it is absent or wrong.
#include "machine.hpp"
#include "probe_table.hpp"

#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>

namespace {

cgp_context_options in(const Area &area, uint32_t flags = 0) {
    return rooted_at(area.path(), flags | CGP_CONTEXT_CREATE | CGP_CONTEXT_ENABLE_ANCESTORS);
}

void check_bound(const Job &job, uint64_t at_least) {
    const Sample sample = job.sample();
    CHECK(sample.quality(own_peak) != "exact");
    if (sample.quality(CGP_STAT_MEMORY_PEAK_BYTES) == "exact") {
        CHECK(sample.quality(own_peak) == "upper_bound");
        CHECK(sample.at(own_peak) >= at_least);
    }
}

// Closing a context unloads a probe whose groups others have removed.
void let_go() {
    const Area area;
    const Context passing(in(area));
}

bool had_a_child() {
    rusage usage{};
    return getrusage(RUSAGE_CHILDREN, &usage) == 0 && usage.ru_minflt > 0;
}

} // namespace

TEST_CASE("the probe outlives its loader, serves everyone, and goes with its last user",
          "[probe]") {
    need_probe();
    let_go();
    REQUIRE_FALSE(exists(probe_home));
    const Area area;
    REQUIRE(in_child([&] { Context(in(area)).root().create("first"); }) == silence);
    const uint32_t loaded = ProbeTable().id();
    {
        const Context context(in(area));
        const Job first = context.root().open("first");
        const Job second = context.root().create("second");
        REQUIRE(first.run("spike 24M") == silence);
        const Sample last = first.destroy().stats;
        CHECK(last.quality(own_peak) == "exact");
        CHECK(last.at(own_peak) == Between{23 * MiB, 27 * MiB});
        second.destroy();
        { const Context other(in(area)); }
        CHECK(ProbeTable().id() == loaded);
    }
    CHECK_FALSE(exists(probe_home));
    CHECK(eventually([&] {
        const int map = bpf_map_get_fd_by_id(loaded);
        close(map);
        return map < 0;
    }));
}

TEST_CASE("an unload leaves the host no child, and no process", "[probe]") {
    need_probe();
    let_go();
    const Area area;
    // Without the probe, so that the host inside it is the last user.
    auto without = in(area);
    without.masked_features = CGP_FEATURE_MEMORY_PROBE;
    const Job home = Context(without).root().create("host");
    const auto entry = make<adapter::Entry>(cgp_entry_open, home);
    const auto host = [&](const std::function<void()> &before, const std::function<void()> &after) {
        return in_child([&] {
            expect_system(cgp_entry_enter(entry.get()) == CGP_OK, "enter");
            {
                const Context context(in(area));
                context.root().create("job").destroy();
                before();
            }
            after();
            expect(!exists(probe_home), "the probe is still pinned");
            expect(waitpid(-1, nullptr, __WALL | WNOHANG) < 0, "the host has a child");
        });
    };
    const auto nothing = [] {};
    SECTION("the host is alone in its cgroup, which it may need empty") {
        CHECK(host(nothing, [&] { expect(home.pids().size() == 1, "it has company"); }) == silence);
    }
    SECTION("it is not") {
        const Process other = home.start("pause");
        CHECK(host(nothing, [] { expect(had_a_child(), "it has waited itself"); }) == silence);
        CHECK(host([] { prctl(PR_SET_CHILD_SUBREAPER, 1); }, nothing) == silence);
        CHECK(host([] { expect_system(unshare(CLONE_NEWPID) == 0, "unshare"); },
                   [] { expect(in_child([] {}) == silence, "its new PID namespace has ended"); }) ==
              silence);
        CHECK(eventually([&] { return home.pids().size() == 1; }));
    }
    SECTION("it is left alone just then, and makes its cgroup a root") {
        const Process other = home.start("pause");
        const auto take_over = [&] {
            kill(other.pid(), SIGKILL);
            const Context own(rooted(CGP_ROOT_SELF, CGP_CONTEXT_TEMPORARY));
        };
        CHECK(host(nothing, take_over) == silence);
    }
}

TEST_CASE("a scheduler's root keeps the probe, which forgets what others remove", "[probe]") {
    need_probe();
    let_go();
    {
        const Area area;
        Context(in(area, CGP_CONTEXT_KEEP_PROBE)).root().create("job").destroy();
        const std::string directory = Context(in(area)).root().create("job").directory();
        CHECK(ProbeTable().size() == 1);
        REQUIRE(rmdir(directory.c_str()) == 0);
        CHECK(ProbeTable().size() == 0);
        let_go();
        CHECK(exists(probe_home));
    }
    let_go();
    CHECK_FALSE(exists(probe_home));
}

TEST_CASE("without a BPF file system the probe brings its own, and takes it away", "[probe]") {
    need_probe();
    let_go();
    const Area area;
    CHECK(in_child([&] {
              unshare_mounts();
              umount2("/sys/fs/bpf", MNT_DETACH);
              const auto mounted = [] { return contains(read_file("/proc/mounts"), " bpf "); };
              {
                  const Job job = Context(in(area)).root().create("job");
                  expect(job.sample().quality(own_peak) == "exact" && mounted(), "no probe");
                  job.destroy();
              }
              expect(!mounted(), "the mount stays");
          }) == silence);
}

TEST_CASE("the probe holds many groups", "[probe][long]") {
    need_probe();
    const Sandbox box;
    const int count = scaled(10000, 50);
    auto settings = options<cgp_group_options>();
    settings.controllers = CGP_CONTROLLER_MEMORY;
    for (int number = 1; number < count; ++number)
        box.root.create_with(to_string(number), settings);
    const Job job = box.root.create("last");
    REQUIRE(job.run("spike 24M") == silence);
    CHECK(ProbeTable().size() >= static_cast<size_t>(count));
    CHECK(job.sample().quality(own_peak) == "exact");
    CHECK(job.sample().at(own_peak) == Between{23 * MiB, 27 * MiB});
}

TEST_CASE("a probe that disagrees with memory.stat is not believed again", "[probe]") {
    need_probe();
    Sandbox box;
    box.settings.flags |= CGP_CONTEXT_SHARE_PEAKS;
    const Job job = Context(box.settings).root().create("job");
    const Process process = job.hold("spike 48M anon 24M");
    REQUIRE(job.sample().quality(own_peak) == "exact");
    const int64_t pages = GENERATE(-1, 1) * static_cast<int64_t>(16 * MiB / getpagesize());
    ProbeTable().skew(job, pages);
    check_bound(job, 48 * MiB);
    ProbeTable().skew(job, -pages);
    check_bound(Context(box.settings).root().open("job"), 48 * MiB);
}

TEST_CASE("peaks are upper bounds for a group that the probe has not followed throughout",
          "[probe]") {
    need_probe();
    const Sandbox box;
    Job job = box.root.create("job");
    SECTION("another program made it") {
        box.area.prepare("/theirs");
        job = box.root.open("theirs");
    }
    SECTION("somebody removed the probe, and the next job loaded it anew") {
        shell("rm -r " + probe_home);
        CHECK(box.root.create("next").sample().quality(own_peak) == "exact");
    }
    SECTION("it is nested too deeply") {
        for (int level = 0; level < 16; ++level)
            job = job.create("below");
    }
    REQUIRE(job.run("spike 24M") == silence);
    check_bound(job, 24 * MiB);
}

TEST_CASE("a job runs without the probe, and the reason can be had", "[probe]") {
    let_go();
    const Area area;
    const auto refusal = [&](cgp_context_options settings) {
        const Context context(settings);
        const Job job = context.root().create("job");
        expect(job.run("spike 8M").empty(), "the job failed");
        expect(job.destroy().stats.quality(own_peak) != "exact", "the peak claims to be exact");
        tell(attempt(cgp_context_check_probe, context).message);
    };
    SECTION("it is masked") {
        cgp_context_options settings = in(area);
        settings.masked_features = CGP_FEATURE_MEMORY_PROBE;
        CHECK_THAT(in_child([&] { refusal(settings); }), ContainsSubstring("opened without"));
    }
    SECTION("the kernel has no BTF") {
        CHECK_THAT(in_child([&] {
                       unshare_mounts();
                       expect_system(mount("none", "/sys/kernel/btf", "tmpfs", 0, "") == 0,
                                     "mount");
                       refusal(in(area));
                   }),
                   ContainsSubstring("CONFIG_DEBUG_INFO_BTF"));
    }
    CHECK_FALSE(exists(probe_home));
}

TEST_CASE("peaks that release 1.0 stored on a running job still count", "[probe]") {
    Sandbox box(CGP_FEATURE_MEMORY_PEAK | CGP_FEATURE_MEMORY_PROBE);
    box.settings.flags |= CGP_CONTEXT_SHARE_PEAKS;
    const Job job = Context(box.settings).root().create("job");
    const std::string note = "1\n94371840 0 94371840 0 3 73400320 94371840 1048576 20971520 "
                             "94371840 18000 0 0 23000";
    REQUIRE(setxattr(job.directory().c_str(), "trusted.cgplugin.peaks", note.data(), note.size(),
                     0) == 0);
    const Sample last = job.destroy().stats;
    CHECK(last.at(CGP_STAT_MEMORY_PEAK_BYTES) == 90 * MiB);
    CHECK(last.at(own_peak) == 70 * MiB);
    CHECK(last.at(CGP_STAT_MEMORY_RESIDENT_PEAK_BYTES) == 70 * MiB);
}
