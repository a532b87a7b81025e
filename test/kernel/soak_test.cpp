// Many callers run jobs against one root and one ledger, and are killed at random.
#include "machine.hpp"
#include "probe_table.hpp"

#include <malloc.h>
#include <sys/mman.h>

#include <atomic>
#include <iostream>
#include <list>
#include <random>

namespace {

using adapter::Accelerators, adapter::Ledger, adapter::Placement, adapter::Request, adapter::Sweep;

size_t probe_entries() {
    return exists(probe_home + "/groups") ? ProbeTable().size() : 0;
}

int number_of_jobs() {
    const char *given = std::getenv("CGP_TEST_JOBS"); // NOLINT(concurrency-mt-unsafe): one thread
    return given != nullptr ? std::stoi(given) : scaled(100000, 30);
}

// A sysfs with three AMD GPUs.
void invent_gpus(const std::string &sysroot) {
    shell("cd " + sysroot + R"( && mkdir -p sys/class/kfd/kfd && cd sys/class &&
        echo 240:0 >kfd/kfd/dev && for minor in 128 129 130; do
            mkdir -p drm/renderD$minor/device && echo 0x1002 >drm/renderD$minor/device/vendor
        done)");
}

// What one process of a scheduler has open. Its jobs are named "PID.NUMBER".
class Caller {
public:
    Caller(const cgp_context_options &settings, std::string folder)
        : root_(Context(settings).root()), folder_(std::move(folder)) {
        const std::string path = folder_ + "/ledger";
        auto ledger_settings = options<cgp_ledger_options>();
        ledger_settings.timeout_ms = settings.timeout_ms;
        ledger_settings.path = path.c_str();
        ledger_settings.parent = root_;
        ledger_ = make<Ledger>(cgp_ledger_open, &ledger_settings);
        auto discovery = options<cgp_discovery_options>();
        discovery.sysroot = folder_.c_str();
        gpus_ = make<Accelerators>(cgp_accelerators_discover, &discovery);
        expect(cgp_accelerators_count(gpus_.get()) == 3, "the GPUs were not found");
    }

    // Whether the probe has followed it.
    bool run_job(int number) const {
        const std::string name = to_string(getpid()) + "." + to_string(number);
        const Placement placement = place(name);
        const std::string cpus = cgp_placement_cpus(placement.get());
        const Policy policy(CGP_DEVICES_ALLOW);
        call(cgp_accelerators_confine, gpus_.get(), placement.get(), policy);
        const Job job = root_.create(
            name, {{CGP_LIMIT_CPUS, cpus}, {CGP_LIMIT_MEMORY_MAX_BYTES, "64M"}}, policy);
        call(cgp_ledger_bind, ledger_.get(), name.c_str());
        Names owned;
        if (cgp_placement_amount(placement.get(), CGP_RESOURCE_CPUS) > 0)
            owned.push_back("cpu" + cpus);
        if (const char *gpu = cgp_placement_accelerator(placement.get(), 0))
            owned.emplace_back(gpu);
        for (const std::string &unit : owned)
            claim(unit, name);
        Process payload = job.create("step").start("pause");
        for (const std::string &unit : owned)
            unlink(marker(unit).c_str());
        const Outcome outcome = job.destroy();
        expect(outcome.verdict == "ok" && payload.finish() == "signal 9", "a wrong end");
        call(cgp_ledger_release, ledger_.get(), name.c_str());
        return outcome.stats.quality(CGP_STAT_MEMORY_OWN_PEAK_BYTES) == "exact";
    }

    void sweep(const std::string &pattern) const {
        const char *none = nullptr;
        auto settings = options<cgp_sweep_options>();
        settings.listed_usec = cgp_clock_usec();
        settings.live = &none;
        settings.pattern = pattern.c_str();
        settings.ledger = ledger_.get();
        make<Sweep>(cgp_group_sweep, root_, &settings);
    }

    Names holders() const {
        return adapter::array<std::string, char *>(cgp_ledger_names, ledger_.get());
    }

private:
    // A CPU and a GPU of its own if they are free, else a GPU, else only a share of all CPUs.
    Placement place(const std::string &name) const {
        auto settings = options<cgp_place_options>();
        settings.accelerators = gpus_.get();
        const auto with = [&](uint64_t cpus, uint64_t gpus) {
            const auto request = make<Request>(cgp_request_new);
            call(cgp_request_add, request.get(), CGP_NODE_ANY, CGP_RESOURCE_CPUS, cpus);
            call(cgp_request_add, request.get(), CGP_NODE_ANY, CGP_RESOURCE_GPUS, gpus);
            return make<Placement>(cgp_ledger_place, ledger_.get(), name.c_str(), request.get(),
                                   &settings);
        };
        for (const uint64_t cpus : {1, 0}) {
            try {
                return with(cpus, 1);
            } catch (const cgp::Error &failure) {
                expect(failure.code() == CGP_E_BUSY, failure.what());
            }
        }
        return with(0, 0);
    }

    std::string marker(const std::string &unit) const { return folder_ + "/" + unit; }

    // A record of who has a CPU or GPU, which the ledger knows nothing of. A killed caller leaves
    // its own.
    void claim(const std::string &unit, const std::string &name) const {
        std::string last(100, '\0');
        if (readlink(marker(unit).c_str(), last.data(), last.size() - 1) > 0) {
            const Names jobs = root_.children();
            expect(std::count(jobs.begin(), jobs.end(), last.c_str()) == 0,
                   unit + " was given to " + name + " and to " + last);
            unlink(marker(unit).c_str());
        }
        expect_system(symlink(name.c_str(), marker(unit).c_str()) == 0, "claim " + unit);
    }

    Job root_;
    std::string folder_;
    Ledger ledger_;
    Accelerators gpus_;
};

// In memory that all callers share.
struct Tally {
    std::atomic<int> jobs_left, ended, unprobed;
};

void work(const Caller &caller, Tally &tally) {
    int descriptors = 0;
    size_t memory = 0;
    for (int number = 0; tally.jobs_left-- > 0; number++) {
        tally.unprobed += caller.run_job(number) ? 0 : 1;
        tally.ended++;
        if (number == 0) {
            descriptors = open_descriptors();
            memory = mallinfo2().uordblks;
        }
        expect(open_descriptors() <= descriptors, "descriptors leak");
        expect(mallinfo2().uordblks <= memory + 256 * KiB, "memory leaks"); // malloc caches some
    }
}

void soak(const Sandbox &box) {
    const ScratchFile folder;
    shell("mkdir " + folder.path() + " && mount -t tmpfs none " + folder.path());
    const Finally unmount([&] { shell("umount " + folder.path()); });
    invent_gpus(folder.path());
    const size_t entries = probe_entries();
    void *shared = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(shared != MAP_FAILED);
    Tally &tally = *new (shared) Tally{number_of_jobs(), 0, 0};
    const auto &jobs_left = tally.jobs_left;

    const auto start = [&] {
        return Process::fork([&] { work(Caller(box.settings, folder.path()), tally); });
    };
    std::list<Process> workers;
    while (workers.size() < scaled(8U, 6U))
        workers.push_back(start());
    const Caller sweeper(box.settings, folder.path());
    sweeper.sweep("none");
    const int descriptors = open_descriptors() - 2 * static_cast<int>(workers.size()); // pipes
    const size_t memory = mallinfo2().uordblks;
    std::minstd_rand random(Catch::getSeed());
    int deaths = 0;
    for (int mark = jobs_left; mark > 0; mark = jobs_left) {
        // A death for every few jobs, at any point of one.
        REQUIRE(eventually([&] { return jobs_left <= std::max(0, mark - scaled(32, 4)); }));
        usleep(static_cast<useconds_t>(random() % 100000));
        // The first lives to the end, so that a slow leak shows.
        const auto victim =
            std::next(workers.begin(), static_cast<long>(1 + random() % (workers.size() - 1)));
        kill(victim->pid(), SIGKILL);
        const std::string story = victim->finish();
        CAPTURE(story);
        REQUIRE((story == "signal 9" || story == silence));
        sweeper.sweep(to_string(victim->pid()) + ".*");
        workers.erase(victim);
        workers.push_back(start());
        if (++deaths % 50 == 0)
            std::cout << jobs_left << " jobs to go, after " << deaths << " deaths\n" << std::flush;
    }
    for (Process &worker : workers)
        CHECK(worker.finish() == silence);

    // A group that was half made or half removed has no time of birth, and is spared for a second.
    usleep(1100000);
    sweeper.sweep("*");
    CHECK_THAT(box.area.content(), Catch::Matchers::Equals(Names{}));
    CHECK(box.root.pids().empty());
    CHECK(sweeper.holders().empty());
    workers.clear();
    CHECK(open_descriptors() <= descriptors);
    CHECK(mallinfo2().uordblks <= memory + 256 * KiB);
    CHECK(probe_entries() <= entries);
    std::cout << tally.ended << " jobs ended, " << tally.unprobed << " of them without the probe\n";
    CHECK(tally.ended > 0);
    CHECK((tally.unprobed == 0) == has_btf());
    munmap(shared, 4096);
}

} // namespace

TEST_CASE("nothing is left after many jobs whose callers are killed", "[soak]") {
    const auto processes = [] { return shell("pgrep -c '^cgp-load$|^cgplugin-gpu$' || true"); };
    const std::string processes_before = processes();
    const bool pinned_before = exists(probe_home);
    const int objects_before = bpf_objects();
    soak(Sandbox());
    CHECK(eventually([&] { return processes() == processes_before; }));
    CHECK((pinned_before || !exists(probe_home)));
    CHECK(eventually([&] { return bpf_objects() <= objects_before; }));
}
