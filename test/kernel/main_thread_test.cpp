// A process whose main thread has ended, while another works on.
#include "kernel.hpp"

#include <sys/syscall.h>

#include <thread>

namespace {

// The main thread ends in `job`, or without one in the test's own cgroup.
Process without_main_thread(const Job *job) {
    Process process = Process::fork([job] {
        expect(job == nullptr || job->attach({getpid()}) == CGP_OK, "cannot attach");
        std::thread(rig::listen).detach();
        syscall(SYS_exit, 0);
    });
    REQUIRE(eventually([&] { return process_state(process.pid()) == 'Z'; }));
    return process;
}

} // namespace

TEST_CASE("a process without its main thread is listed, signalled and killed", "[ending]") {
    const Sandbox box;
    const Job job = box.root.create("job");
    const bool attached_later = GENERATE(false, true);
    Process process = without_main_thread(attached_later ? nullptr : &job);
    if (attached_later)
        REQUIRE(job.attach({process.pid()}) == CGP_OK);
    CHECK(job.pids() == Pids{process.pid()});
    CHECK(job.holds(process.pid()));
    SECTION("by a signal") {
        const int number = GENERATE(SIGUSR1, SIGKILL);
        REQUIRE(attempt(cgp_group_signal, job, number) == CGP_OK);
        CHECK(process.finish() == "signal " + to_string(number));
    }
    SECTION("by kill") {
        REQUIRE(attempt(cgp_group_kill, job, 0) == CGP_OK);
        CHECK(process.finish() == "signal 9");
    }
    SECTION("by destroy, once its group has had a child") {
        job.create("step", memory_limit("16M"));
        CHECK(job.pids(CGP_PIDS_DIRECT) == Pids{process.pid()});
        REQUIRE(job.destroy().result == CGP_OK);
        CHECK(process.finish() == "signal 9");
    }
}

TEST_CASE("a process without its main thread is no part of a group that it has left", "[ending]") {
    const Sandbox box(GENERATE(as<uint32_t>{}, 0, CGP_FEATURE_KILL));
    const Job old_job = box.root.create("old");
    const Job new_job = box.root.create("new");
    Process process = without_main_thread(&old_job);
    REQUIRE(new_job.attach({process.pid()}) == CGP_OK);
    CHECK(old_job.pids().empty());
    CHECK_FALSE(old_job.holds(process.pid()));
    REQUIRE(attempt(cgp_group_kill, old_job, 0) == CGP_OK);

    REQUIRE(old_job.attach({process.pid()}) == CGP_OK);
    CHECK(new_job.pids().empty());
    REQUIRE(attempt(cgp_group_signal, old_job, SIGUSR1) == CGP_OK);
    CHECK(process.finish() == "signal 10");
}
