// bench [WORKLOAD [CONTENDER]]: three contenders take turns at each workload, in one boot. One that
// is named runs alone, for a profiler. It changes the top of the cgroup tree, so it runs only in a
// test guest.
#include "base/deadline.hpp"
#include "bench.hpp"
#include "trace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <system_error>
#include <thread>

namespace bench {

long must(long result, const char *what) {
    if (result < 0)
        throw std::system_error(errno, std::generic_category(), what);
    return result;
}

void wait_for(int32_t pid) {
    int status = 0;
    if (must(::waitpid(pid, &status, 0), "waitpid") != pid || status != 0)
        throw std::runtime_error("the started program failed");
}

double percentile(std::vector<double> values, size_t rank) {
    std::sort(values.begin(), values.end());
    return values.at(values.size() * rank / 100);
}

std::vector<long> calls_of(const std::function<void()> &work) {
    const auto traced = [&] {
        trace::begin();
        work();
        trace::end();
        return 0;
    };
    return trace::run(traced).calls;
}

namespace {

Setup setup_for_host() {
    uint32_t hierarchy = 0;
    adapter::call(cgp_host_hierarchy, &hierarchy);
    Setup setup{
        hierarchy == CGP_HIERARCHY_V2, "/tmp/bench_nothing", {"memory", "cpu", "cpuset", "pids"}};
    // From the guest's share, its exec would cost more than all that the contenders differ in.
    std::filesystem::copy_file(
        std::filesystem::read_symlink("/proc/self/exe").replace_filename("bench_nothing"),
        setup.program, std::filesystem::copy_options::overwrite_existing);
    if (setup.v2) {
        setup.limits = {{"memory", "memory.max", "268435456"},
                        {"memory", "memory.swap.max", "0"},
                        {"cpuset", "cpuset.cpus", "0"},
                        {"cpu", "cpu.weight", "200"},
                        {"pids", "pids.max", "100"}};
        setup.samples = {{"cpu", "cpu.stat"},
                         {"memory", "memory.stat"},
                         {"memory", "memory.peak"},
                         {"memory", "memory.events"}};
    } else {
        setup.limits = {{"memory", "memory.limit_in_bytes", "268435456"},
                        {"memory", "memory.memsw.limit_in_bytes", "268435456"},
                        {"cpuset", "cpuset.cpus", "0"},
                        {"cpuset", "cpuset.mems", "0"},
                        {"cpu", "cpu.shares", "2048"},
                        {"pids", "pids.max", "100"}};
        setup.samples = {{"cpu", "cpuacct.usage"},
                         {"cpu", "cpuacct.stat"},
                         {"cpu", "cpu.stat"},
                         {"memory", "memory.stat"},
                         {"memory", "memory.max_usage_in_bytes"},
                         {"memory", "memory.kmem.usage_in_bytes"},
                         {"memory", "memory.failcnt"},
                         {"memory", "memory.memsw.failcnt"},
                         {"memory", "memory.memsw.max_usage_in_bytes"},
                         {"memory", "memory.memsw.limit_in_bytes"},
                         {"memory", "memory.oom_control"}};
    }
    return setup;
}

struct Workload {
    std::string_view key;
    const char *name;
    std::function<void()> Contender::*work;
    int rounds;
    int batch;
    size_t rank;
    // Lets the kernel finish what the last contender left it, such as freeing cgroups.
    std::chrono::milliseconds rest;
};

void compare(const Workload &workload, const std::array<Contender, 3> &contenders) {
    std::array<std::vector<double>, 3> times;
    for (int round = 0; round < workload.rounds; ++round) {
        for (size_t turn = 0; turn < contenders.size(); ++turn) {
            const size_t who = (turn + round) % contenders.size();
            std::this_thread::sleep_for(workload.rest);
            // Else a short round would time how much of the caches the last contender has taken.
            if (workload.rank == short_rank)
                (contenders.at(who).*workload.work)();
            times.at(who).push_back(microseconds([&] {
                                        for (int i = 0; i < workload.batch; ++i)
                                            (contenders.at(who).*workload.work)();
                                    }) /
                                    workload.batch);
        }
    }
    const auto calls = [&](size_t who) {
        return calls_of(contenders.at(who).*workload.work).size();
    };
    const auto time = [&](size_t who) { return percentile(times.at(who), workload.rank); };
    fmt::print("{:<34}{:>7.0f}{:>7.0f}{:>7.0f}{:>11.2f}{:>11.2f}{:>7}{:>6}{:>6}\n", workload.name,
               time(0), time(1), time(2), time(0) / time(1), time(2) / time(0), calls(0), calls(1),
               calls(2));
}

using namespace std::chrono_literals;
constexpr std::array<Workload, 4> workloads{{
    {"life", "Create, set 5 limits, destroy", &Contender::life_cycle, 101, 6, median_rank, 100ms},
    {"sample", "Sample a held group", &Contender::sample, 501, 1, short_rank, 0ms},
    // A move waits for an RCU grace period, unless another has just done so.
    {"start", "Start a process, node at rest", &Contender::start, 51, 1, median_rank, 100ms},
    {"burst", "Start processes back to back", &Contender::start, 21, 10, median_rank, 100ms},
}};
constexpr std::array<std::string_view, 3> contender_names{"ours", "bare", "peer"};

struct Report {
    std::string_view key;
    void (*print)();
};
constexpr std::array<Report, 3> reports{{{"idle", report_idle_watch},
                                         {"many-watched", report_many_watched},
                                         {"many-sampled", report_many_sampled}}};

void run_alone(const Workload &workload, const Contender &contender) {
    for (const cgp::Deadline end(10000); !end.passed();)
        (contender.*workload.work)();
}

void run(std::string_view only, std::string_view who) {
    if (const auto *report = std::ranges::find(reports, only, &Report::key);
        report != reports.end() && who.empty())
        return report->print();
    const auto *const workload = std::ranges::find(workloads, only, &Workload::key);
    const size_t alone = std::ranges::find(contender_names, who) - contender_names.begin();
    if ((!only.empty() && workload == workloads.end()) ||
        (!who.empty() && alone == contender_names.size()))
        throw std::runtime_error("usage: bench [life|sample|start|burst [ours|bare|peer]]\n"
                                 "       bench idle|many-watched|many-sampled");

    const Setup setup = setup_for_host();
    const std::array contenders{ours(setup), bare(setup), libcgroup(setup)};
    contenders[0].start();
    contenders[0].sample();
    if (std::ranges::count(calls_of(contenders[0].sample), SYS_pread64) !=
        std::ssize(setup.samples))
        throw std::runtime_error("the bare sample does not read the files that ours does");
    if (!who.empty())
        return run_alone(*workload, contenders.at(alone));

    fmt::print("{:<34}{:>21}{:>22}{:>19}\n", setup.v2 ? "cgroup v2" : "cgroup v1", "microseconds",
               "", "caller's calls");
    fmt::print("{:<34}{:>7}{:>7}{:>7}{:>11}{:>11}{:>7}{:>6}{:>6}\n", "", "ours", "bare", "peer",
               "ours/bare", "peer/ours", "ours", "bare", "peer");
    for (Workload each : workloads) {
        if (!only.empty() && each.key != only)
            continue;
        compare(each, contenders);
        if (each.key != "sample")
            continue;
        auto floor = contenders;
        floor[0].sample = [reads = contenders[1].sample, checks = bare_checks(setup)] {
            reads();
            checks();
        };
        each.name = "  its system calls alone";
        compare(each, floor);
    }
    if (!only.empty())
        return;
    if (setup.v2)
        fmt::print("A first device policy of 20 rules takes {} bpf() calls\n",
                   device_policy_calls());
    for (const Report &report : reports)
        report.print();
}

} // namespace
} // namespace bench

int main(int argc, char **argv) try {
    if (std::getenv("CGP_GUEST_MODE") == nullptr) // NOLINT(concurrency-mt-unsafe): one thread
        throw std::runtime_error("this runs only in a test guest: use test/run bench");
    bench::run(argc > 1 ? argv[1] : "", argc > 2 ? argv[2] : "");
    return 0;
} catch (const std::exception &error) {
    return std::fprintf(stderr, "bench: %s\n", error.what()) > 0 ? 1 : 2;
}
