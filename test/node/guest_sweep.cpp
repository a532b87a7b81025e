#include "guest.hpp"

#include <sys/stat.h>

namespace {

using adapter::Sweep;

struct Swept {
    Names results; // "NAME RESULT"
    std::string messages;
};

// `settings` has what differs from the defaults; the list is from now unless it says otherwise.
Swept sweep(const Job &parent, const Names &live, cgp_sweep_options settings = {}) {
    const auto names = rig::argv_of(live);
    settings.size = sizeof settings;
    settings.live = names.data();
    if (settings.listed_usec == 0)
        settings.listed_usec = cgp_clock_usec();
    const auto done = make<Sweep>(cgp_group_sweep, parent, &settings);
    const Names words{"", " removed", " young", " stuck", " failed"};
    Swept swept;
    for (size_t i = 0; i < cgp_sweep_count(done.get()); ++i) {
        swept.results.push_back(cgp_sweep_name(done.get(), i) +
                                words.at(cgp_sweep_result(done.get(), i)));
        swept.messages += cgp_sweep_message(done.get(), i);
    }
    return swept;
}

} // namespace

TEST_CASE_METHOD(rig::Sandbox, "a sweep destroys orphans, and nothing that is live or not a job",
                 "[guest]") {
    const Process live = root.create("1.srv").hold();
    const Process other = root.create("notajob").hold();
    const Job orphan = root.create("2[7].srv");
    Process nested = orphan.create("step").hold();
    call(cgp_group_freeze, orphan, 0);

    const Names expected{"2[7].srv removed"};
    CHECK(sweep(root, {"1.srv"}, {.flags = CGP_SWEEP_DRY_RUN, .pattern = "[0-9]*"}).results ==
          expected);
    CHECK(rig::alive(nested.pid()));
    CHECK(sweep(root, {"1.srv"}, {.pattern = "[0-9]*"}).results == expected);
    CHECK(nested.finish() == "signal 9");
    CHECK(root.children() == Names{"1.srv", "notajob"});
    CHECK((rig::alive(live.pid()) && rig::alive(other.pid())));
}

TEST_CASE_METHOD(Tree, "a job that starts after the list was taken survives the sweep", "[guest]") {
    const Job reused = start("reused", {});
    start("orphan", {{1}});
    host.place("abandoned", {{.gpus = 1}});
    const uint64_t listed = cgp_clock_usec();
    const Process late = start("late", {{1}}).hold();
    host.place("starting", {{.gpus = 1}});
    REQUIRE(reused.destroy().result == CGP_OK);
    start("reused", {});

    SECTION("with the ledger") {
        CHECK(sweep(root, {}, {.listed_usec = listed, .ledger = host.ledger.get()}).results ==
              Names{"abandoned removed", "late young", "orphan removed", "reused young",
                    "starting young"});
        CHECK(host.place("next", {{.cpus = 1, .gpus = 1}}) == "0 / 0 GPU-0");
    }
    SECTION("with a truncated one") {
        machine.put("ledger", "");
        CHECK(sweep(root, {}, {.listed_usec = listed, .ledger = host.ledger.get()}).results ==
              Names{"late young", "orphan removed", "reused young"});
    }
    SECTION("with none") {
        CHECK(sweep(root, {}, {.listed_usec = listed}).results ==
              Names{"late young", "orphan removed", "reused young"});
    }
    CHECK(rig::alive(late.pid()));
}

TEST_CASE_METHOD(rig::Sandbox, "a job is spared for as long as its grace lasts", "[guest]") {
    root.create("job");
    CHECK(sweep(root, {}, {.grace_ms = UINT32_MAX}).results == Names{"job young"});
    CHECK(rig::eventually(
        [&] { return sweep(root, {}, {.grace_ms = 300}).results == Names{"job removed"}; }));
}

TEST_CASE_METHOD(rig::Sandbox, "a directory that somebody else made is spared, then swept",
                 "[guest]") {
    const uint64_t listed = cgp_clock_usec();
    // In one tree only, as a hook that crashed would leave it.
    REQUIRE(::mkdir((root.directory() + "/foreign").c_str(), 0755) == 0);
    CHECK(sweep(root, {}, {.listed_usec = listed}).results == Names{"foreign young"});
    CHECK(rig::eventually([&] {
        // The kernel forgets a directory's times with its inode.
        rig::write_file("/proc/sys/vm/drop_caches", "2");
        return sweep(root, {}).results == Names{"foreign removed"};
    }));
    CHECK(area.content().empty());
}

TEST_CASE_METHOD(Tree, "an unkillable job keeps its CPUs and GPUs until it is gone", "[guest]") {
    const rig::Tarpit tarpit;
    const Job job = start("1.stuck", {{.cpus = 1, .gpus = 2}});
    Process stuck = job.start(tarpit.actions());
    rig::Tarpit::await_stuck(stuck);
    start("2.empty", {{1}});

    SECTION("after a sweep") {
        const Swept swept = sweep(root, {}, {.timeout_ms = 500, .ledger = host.ledger.get()});
        CHECK(swept.results == Names{"1.stuck stuck", "2.empty removed"});
        CHECK_THAT(swept.messages, ContainsSubstring(to_string(stuck.pid())));
    }
    SECTION("after a release, even if the ledger is lost") {
        CHECK(job.destroy(0, 500).result == CGP_E_TIMED_OUT);
        CHECK(host.release("1.stuck") == CGP_E_BUSY);
        CHECK(host.release("2.empty") == CGP_OK);
        machine.remove("ledger");
    }
    CHECK(cgp_placement_state(host.get("1.stuck").get()) == CGP_PLACEMENT_STUCK);
    const auto refused = host.try_place("next", {{2}});
    CHECK(refused == CGP_E_BUSY);
    CHECK_THAT(refused.message, ContainsSubstring("\"1.stuck\" has ended"));
    CHECK(host.try_place("next", {{.gpus = 1}}) == CGP_E_BUSY);

    tarpit.release();
    CHECK(stuck.finish() == "signal 9");
    CHECK(rig::eventually([&] { return host.try_place("next", {{2, 0, 2}}) == CGP_OK; }));
    CHECK(sweep(root, {"next"}, {.ledger = host.ledger.get()}).results.at(0) == "1.stuck removed");
    CHECK(root.children().empty());
}

TEST_CASE_METHOD(rig::Sandbox, "a sweep without a list or its time is refused", "[guest]") {
    root.create("job");
    const char *const none = nullptr;
    for (cgp_sweep_options given :
         {cgp_sweep_options{.listed_usec = cgp_clock_usec()},
          {.live = &none},
          {.listed_usec = cgp_clock_usec() + 1000 * GiB, .live = &none}}) {
        given.size = sizeof given;
        CHECK(attempt_make<Sweep>(cgp_group_sweep, root, &given) == CGP_E_INVALID);
    }
    CHECK(root.children() == Names{"job"});
}

TEST_CASE_METHOD(rig::Sandbox, "a sweep spares the group that its caller is in", "[guest]") {
    const Job home = root.create("home");
    const Process neighbour = home.hold();
    CHECK(rig::in_child([&] {
              rig::expect(home.attach({::getpid()}) == CGP_OK, "cannot enter");
              rig::expect(sweep(root, {}).results == Names{"home failed"}, "it was not refused");
          }).empty());
    CHECK(rig::alive(neighbour.pid()));
}

TEST_CASE("the top of the tree, which holds the system's services, is not swept", "[guest]") {
    const std::string top = "/";
    const rig::Context context(rig::rooted_at(top, CGP_CONTEXT_READ_ONLY));
    CHECK_THROWS_WITH(sweep(context.root(), {}, {.flags = CGP_SWEEP_DRY_RUN}),
                      ContainsSubstring("cannot be swept"));
}
