// Events on one descriptor.
#include "kernel.hpp"

#include <poll.h>

namespace {

// An event as "oom 7": its type and its tag.
class Watch {
public:
    Result add(const Job &job, uint64_t tag, uint32_t events) const {
        auto settings = options<cgp_watch_options>();
        settings.events = events;
        settings.pressure_resource = CGP_PRESSURE_CPU;
        settings.pressure_stall_usec = (events & CGP_EVENT_PRESSURE) != 0 ? 50000 : 0;
        return attempt(cgp_watch_add, get(), job, tag, &settings);
    }

    // "" if there is none now.
    std::string take() {
        cgp_error *error = nullptr;
        const int code = cgp_watch_read(get(), &last, &error);
        if (code == CGP_E_ABSENT && error == nullptr)
            return "";
        REQUIRE(Result(code, error) == CGP_OK);
        const Names names{"oom", "empty", "frozen", "pressure", "removed"};
        return names.at(static_cast<size_t>(__builtin_ctz(last.type))) + " " + to_string(last.tag);
    }

    // Reads only when the descriptor says so, as a host's event loop does.
    std::string next() {
        std::string event;
        eventually([&] { return readable(100) && !(event = take()).empty(); });
        return event;
    }

    bool readable(int timeout_ms) const {
        pollfd request{cgp_watch_fd(get()), POLLIN, 0};
        return poll(&request, 1, timeout_ms) == 1;
    }

    cgp_watch *get() const { return watch_.get(); }

    cgp_event last = options<cgp_event>();

private:
    adapter::Watch watch_ = make<adapter::Watch>(cgp_watch_new);
};

Limits kill_all_at(const std::string &size) {
    return {{CGP_LIMIT_MEMORY_MAX_BYTES, size}, {CGP_LIMIT_OOM_KILL_ALL, "1"}};
}

} // namespace

TEST_CASE("each OOM kill below a group is an event", "[events]") {
    const Sandbox box;
    const Job job = box.root.create("job", memory_limit("24M"));
    const Job sibling = box.root.create("sibling");
    Watch watch;
    REQUIRE(watch.add(box.root.open("job"), 7, CGP_EVENT_OOM) == CGP_OK);
    REQUIRE(watch.add(sibling, 8, CGP_EVENT_OOM) == CGP_OK);
    CHECK(watch.take() == silence);

    REQUIRE(job.run("anon 32M") == "signal 9");
    CHECK(watch.next() == "oom 7");
    CHECK(watch.last.count == 1);
    REQUIRE(job.create("step", memory_limit("8M")).run("anon 16M") == "signal 9");
    CHECK(watch.next() == "oom 7");
    CHECK(watch.last.count == 2);
    CHECK(watch.take() == silence);
}

TEST_CASE("empty is reported each time the last process ends", "[events]") {
    const Sandbox box;
    const Job job = box.root.create("job");
    Process first = job.hold();
    Process last = job.create("step").hold();
    Watch watch;
    REQUIRE(attempt(cgp_watch_add, watch.get(), job, 1, nullptr) == CGP_OK);
    first.kill();
    watch.readable(250);
    CHECK(watch.take() == silence);
    last.kill();
    CHECK(watch.next() == "empty 1");
    CHECK(watch.take() == silence);

    Process again = job.hold();
    REQUIRE(watch.readable(20000));
    CHECK(watch.take() == silence);
    again.kill();
    CHECK(watch.next() == "empty 1");
}

TEST_CASE("what is so already is reported at once", "[events]") {
    const Sandbox box;
    const Job suspended = box.root.create("suspended");
    const Process process = suspended.hold();
    call(cgp_group_freeze, suspended, 0);
    Watch watch;
    REQUIRE(watch.add(box.root.create("idle"), 1, CGP_EVENT_EMPTY) == CGP_OK);
    CHECK(watch.readable(0));
    CHECK(watch.take() == "empty 1");
    REQUIRE(watch.add(suspended, 2, CGP_EVENT_FROZEN) == CGP_OK);
    CHECK(watch.take() == "frozen 2");
    call(cgp_group_thaw, suspended);
}

TEST_CASE("freezing and removal by another process are events", "[events]") {
    const Sandbox box;
    const Job job = box.root.create("job");
    const Process process = job.hold();
    Watch watch;
    REQUIRE(watch.add(job, 1, CGP_EVENT_FROZEN) == CGP_OK);
    REQUIRE(in_child([&] { call(cgp_group_freeze, job, 0); }) == silence);
    CHECK(watch.next() == "frozen 1");
    REQUIRE(in_child([&] { job.destroy(); }) == silence);
    CHECK(watch.next() == "removed 1");
    CHECK(attempt(cgp_watch_remove, watch.get(), 1) == CGP_E_GONE);
    CHECK(watch.take() == silence);
    CHECK_FALSE(watch.readable(250));
}

TEST_CASE("the removal of a group that was long idle is an event", "[events]") {
    const Sandbox box;
    const Job job = box.root.create("job");
    Watch watch;
    REQUIRE(watch.add(job, 1, CGP_EVENT_OOM) == CGP_OK);
    CHECK(watch.take() == silence);
    call(cgp_group_remove, job);
    CHECK(watch.next() == "removed 1");
}

TEST_CASE("tags are distinct, and one that was removed is silent", "[events]") {
    const Sandbox box;
    const Job job = box.root.create("job");
    Watch watch;
    REQUIRE(watch.add(job, 1, CGP_EVENT_EMPTY) == CGP_OK);
    CHECK(watch.add(job, 1, CGP_EVENT_OOM) == CGP_E_EXISTS);
    CHECK(watch.add(job, 2, 1U << 20U) == CGP_E_INVALID);
    REQUIRE(watch.add(job, 2, CGP_EVENT_EMPTY) == CGP_OK);
    REQUIRE(attempt(cgp_watch_remove, watch.get(), 1) == CGP_OK);
    CHECK(watch.next() == "empty 2");
    CHECK(watch.take() == silence);
    job.destroy();
    CHECK(watch.next() == "removed 2");
}

TEST_CASE("pressure above a threshold is an event where there is a v2 tree", "[events]") {
    const bool masked = GENERATE(false, true);
    const Sandbox box(masked ? CGP_FEATURE_PRESSURE : 0);
    const Job job = box.root.create("job", {{CGP_LIMIT_CPUS, "0"}});
    Watch watch;
    const bool supported = mode() != Mode::v1 && !masked;
    REQUIRE(watch.add(job, 1, CGP_EVENT_PRESSURE) == (supported ? CGP_OK : CGP_E_UNSUPPORTED));
    if (!supported)
        return;
    CHECK(watch.take() == silence);
    const Process first = job.start("burn 1000");
    const Process second = job.start("burn 1000");
    CHECK(watch.next() == "pressure 1");
}

TEST_CASE("one OOM kill can end the whole job", "[events]") {
    const bool all = GENERATE(false, true);
    const Sandbox box;
    const Job job = box.root.create("job", memory_limit("16M"));
    REQUIRE(job.limit({{CGP_LIMIT_OOM_KILL_ALL, all ? "1" : "0"}}) == CGP_OK);
    CHECK(box.root.open("job").limits().at(CGP_LIMIT_OOM_KILL_ALL) == (all ? 1 : 0));
    Watch watch;
    REQUIRE(watch.add(Context(box.settings).root().open("job"), 1, CGP_EVENT_OOM) == CGP_OK);
    Process bystander = job.create("step").start("ready input say spared").ready();
    REQUIRE(job.run("anon 32M") == "signal 9");
    REQUIRE(watch.next() == "oom 1");
    if (all)
        CHECK(bystander.finish() == "signal 9");
    else
        CHECK(bystander.ask() == "spared");
}

TEST_CASE("a new watch reports an earlier OOM kill, and kills nobody for it", "[events]") {
    const Sandbox box;
    const Job job = box.root.create("job", kill_all_at("16M"));
    // Opened before the kill, so the library does not see the next process join.
    const auto entry = make<adapter::Entry>(cgp_entry_open, job);
    Watch().add(job, 1, CGP_EVENT_OOM);
    REQUIRE(job.run("anon 32M") == "signal 9");
    Process next = Process::fork([&] {
                       expect_system(cgp_entry_enter(entry.get()) == CGP_OK, "enter");
                       become_load("ready input say spared input");
                   }).ready();
    Watch watch;
    REQUIRE(watch.add(Context(box.settings).root().open("job"), 1, CGP_EVENT_OOM) == CGP_OK);
    CHECK(watch.next() == "oom 1");
    job.hold();
    CHECK(next.ask() == "spared");

    REQUIRE(job.run("anon 32M") == "signal 9");
    CHECK(watch.next() == "oom 1");
    CHECK(eventually([&] { return !alive(next.pid()); }));
}

TEST_CASE("a watch that is read late kills only those who were there at the OOM", "[events]") {
    const Sandbox box;
    const Job job = box.root.create("job", kill_all_at("16M"));
    const Job step = job.create("step");
    Watch watch;
    REQUIRE(watch.add(job, 1, CGP_EVENT_OOM) == CGP_OK);
    const Process present = step.hold();
    REQUIRE(job.run("anon 32M") == "signal 9");
    const bool spawned = GENERATE(false, true);
    const std::string actions = "ready input say spared";
    Process next = (spawned ? step.start(actions) : Process::load(actions)).ready();
    REQUIRE(step.attach({next.pid()}) == CGP_OK);
    CHECK(watch.next() == "oom 1");
    CHECK(eventually([&] { return !alive(present.pid()); }));
    CHECK(next.ask() == "spared");
}

TEST_CASE("an OOM kill at a step's own limit does not end the whole job", "[events]") {
    const Sandbox box;
    const Job job = box.root.create("job", kill_all_at("32M"));
    const bool after_earlier_kill = GENERATE(false, true);
    if (after_earlier_kill)
        REQUIRE(job.run("anon 48M") == "signal 9");
    Watch watch;
    REQUIRE(watch.add(job, 1, CGP_EVENT_OOM) == CGP_OK);
    CHECK(watch.take() == (after_earlier_kill ? "oom 1" : ""));
    Process bystander = job.create("other").start("ready input say spared").ready();
    REQUIRE(job.create("step", memory_limit("16M")).run("anon 32M") == "signal 9");
    REQUIRE(watch.next() == "oom 1");
    CHECK(bystander.ask() == "spared");
}
