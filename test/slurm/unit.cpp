// The Slurm plugin's decisions, which need neither Slurm nor a cgroup.
#include "catch.hpp"

#include "common/handles.hpp"
#include "slurm/layout.hpp"
#include "slurm/options_fallback.hpp"
#include "slurm/step_lock.hpp"
#include "slurm/translate.hpp"

#include <boost/filesystem/operations.hpp>

#include <sys/wait.h>
#include <unistd.h>

using namespace adapter::slurm;

void adapter::slurm::log(Level, const std::string &) {}

namespace {

constexpr uint64_t MiB = 1 << 20;

Options parsed(std::string_view text, bool v2 = true) {
    return parse_options(text, "cgplugin.json", v2);
}

Usage poll(Meter &meter, uint64_t own, uint64_t own_peak) {
    const std::map<uint32_t, uint64_t> sample{{CGP_STAT_MEMORY_OWN_BYTES, own},
                                              {CGP_STAT_MEMORY_OWN_PEAK_BYTES, own_peak},
                                              {CGP_STAT_MEMORY_RESIDENT_BYTES, own + 1},
                                              {CGP_STAT_MEMORY_RESIDENT_PEAK_BYTES, own_peak + 1},
                                              {CGP_STAT_MEMORY_CHARGED_BYTES, own + 1000},
                                              {CGP_STAT_MEMORY_PEAK_BYTES, own_peak + 1000}};
    return meter.usage([&](uint32_t key) {
        return sample.contains(key) ? std::optional(sample.at(key)) : std::nullopt;
    });
}

bool another_process_can_lock(const std::string &directory, const StepId &id) {
    const pid_t child = fork();
    if (child == 0)
        _exit(StepLock::take(directory, id) ? 0 : 1);
    int status = -1;
    waitpid(child, &status, 0);
    return status == 0;
}

} // namespace

TEST_CASE("options read the same however an editor saved them") {
    const Options options = parsed("\xEF\xBB\xBF{\r\n\"Max_RSS\": \"Charged\", // cache too\r\n"
                                   "\"pids_max\": \"64\", \"delegate\": \"yes\",\r\n}");
    CHECK(options.max_rss == adapter::MemoryMeasure::charged);
    CHECK(options.pids_max == 64U);
    CHECK(options.delegate);
    CHECK_FALSE(options.oom_kill_step);
}

TEST_CASE("the sample options are valid") {
    const auto text = cgp::read_input(CGP_SAMPLE_OPTIONS, 4096);
    CHECK(parsed(text, false).record_file == "/var/log/slurm/steps.jsonl");
}

TEST_CASE("bad options are refused with their line") {
    for (const char *member :
         {R"("pids_max": 0)", R"("pids_max": 1e9)", R"("max_rss": "peak")", R"("pid_max": 5)",
          R"("record_file": "steps.jsonl")", R"("record_file": "/a\u0000b")", R"("version": 2)",
          R"("oom_kill_step": "maybe")", R"("delegate": true)"})
        CHECK_THROWS_WITH(parsed(std::string("{\n") + member + "}", false),
                          StartsWith("cgplugin.json:2:"));
    CHECK_THROWS_WITH(parsed("[]"), StartsWith("cgplugin.json:1:"));
}

TEST_CASE("slurmd's copy of the options reads back the same") {
    const Options all = parsed(R"({"max_rss": "own", "memory_probe": false, "soft_limit": "high",
        "oom_kill_step": true, "delegate": true, "pids_max": 7, "record_file": "/a \"b"})");
    CHECK(parsed(format_options(all)) == all);
    CHECK(parsed(format_options({})) == Options{});
}

TEST_CASE("the options lie beside slurm.conf, unless that is a configless node's copy") {
    CHECK(options_path("/opt/etc/slurm.conf") == "/opt/etc/cgplugin.json");
    CHECK(options_path("/var/spool/slurmd/conf-cache/slurm.conf") == "/etc/slurm/cgplugin.json");
    CHECK(options_path("/run/slurm/conf/slurm.conf") == "/etc/slurm/cgplugin.json");
}

TEST_CASE("a bad file loosens nothing, and its stricter limits hold") {
    const Options previous{.oom_kill_step = true, .pids_max = 100, .record_file = "/steps"};
    for (const char *text :
         {"", "{", R"({"pids_max": 16,384})", R"({"pids_max": 16)", R"({"pids_max": "many"})",
          R"({"pid_max": 5})", R"({"pids_max": 500 "oom_kill_step": false, "delegate": true})",
          "{// \"pids_max\": 5\n/* \"pids_max\": 6 */ x}", R"({"max_rss": "own")"})
        CHECK(fallback_options(text, previous, true) == previous);
    Options stricter = previous;
    stricter.pids_max = 50;
    for (const char *text :
         {R"({"max_rss": "peak", "pids_max": 50})", "{pids_max = 50,",
          R"({"max_rss": "own" "PIDS_MAX": "50"})", R"({"x": , 'pids_max': 50})"})
        CHECK(fallback_options(text, previous, true) == stricter);
    CHECK(fallback_options(R"({"oom_kill_step": yes})", Options{}, true) ==
          Options{.oom_kill_step = true});
}

TEST_CASE("without earlier options a bad file is used only if it hides no limit") {
    const Options asked{.pids_max = 50, .record_file = "/a b"};
    for (const char *text : {R"({"pids_max": 50 "record_file": "/a b"})",
                             R"({"max_rss": "peak", "pids_max": 50, "record_file": "/a b"})",
                             R"({"delegate": true, "pids_max": 50, "record_file": "/a b"})"})
        CHECK(fallback_options(text, std::nullopt, false) == asked);
    for (const char *text : {"", R"({"max_rss": "own",)", R"({"pids_max": "many"})",
                             R"({"pid_max": 5})", R"({"pids_max": 1,000})", R"({"version": 2})"})
        CHECK_FALSE(fallback_options(text, std::nullopt, true));
}

TEST_CASE("slurmd's unit is told from others by its name") {
    for (const char *unit : {"slurmd.service", "slurmd@n7.service", "slurmd-test.service"})
        CHECK(is_slurmd_unit(unit));
    for (const char *unit : {"ssh.service", "slurmdbd.service", "cloud-final.service"})
        CHECK_FALSE(is_slurmd_unit(unit));
}

TEST_CASE("the root has the stock name for each build, slice and container") {
    Site site{.node_name = "n7"};
    CHECK(scope_path(site, "/init.scope") == "/system.slice/slurmstepd.scope");
    CHECK(scope_path(site, "/") == "/system.slice/slurmstepd.scope");
    CHECK(scope_path(site, "/box/init.scope") == "/box/system.slice/slurmstepd.scope");
    CHECK(scope_path(site, "/system.slice/slurmstepd.scope/slurmd") ==
          "/system.slice/slurmstepd.scope");
    CHECK(v1_root_path(site) == "/slurm");
    site.several_slurmds = true;
    site.slice = "hpc-batch.slice";
    CHECK(scope_path(site, "/init.scope") == "/hpc.slice/hpc-batch.slice/n7_slurmstepd.scope");
    CHECK(v1_root_path(site) == "/slurm_n7");
}

TEST_CASE("extra controllers are read from their list") {
    CHECK(extra_controllers("") == 0);
    CHECK(extra_controllers("io, PIDS,") == (CGP_CONTROLLER_IO | CGP_CONTROLLER_PIDS));
    CHECK(extra_controllers("all") == extra_controllers("io,pids,hugetlb,rdma,misc"));
}

TEST_CASE("Slurm's memory plus swap becomes swap alone") {
    const MemoryRequest request{
        .hard = 400 * MiB, .soft = 300 * MiB, .with_swap = 500 * MiB, .swappiness = 7};
    CHECK(memory_limits(request, {}, true) == LimitValues{{CGP_LIMIT_MEMORY_MAX_BYTES, 400 * MiB},
                                                          {CGP_LIMIT_MEMORY_LOW_BYTES, 300 * MiB},
                                                          {CGP_LIMIT_SWAP_MAX_BYTES, 100 * MiB}});
    CHECK(memory_limits(request, {}, false) == LimitValues{{CGP_LIMIT_MEMORY_MAX_BYTES, 400 * MiB},
                                                           {CGP_LIMIT_MEMORY_LOW_BYTES, 300 * MiB},
                                                           {CGP_LIMIT_SWAP_MAX_BYTES, 100 * MiB},
                                                           {CGP_LIMIT_SWAPPINESS, 7}});
    CHECK(memory_limits(request, parsed(R"({"soft_limit": "high"})"), true)
              .at(CGP_LIMIT_MEMORY_HIGH_BYTES) == 300 * MiB);
    CHECK(memory_limits({.hard = 2, .with_swap = 1}, {}, true).at(CGP_LIMIT_SWAP_MAX_BYTES) == 0);
}

TEST_CASE("a level denies the devices that only it withholds") {
    DeviceRules job, task;
    for (const uint32_t gpu : {0U, 1U, 2U}) {
        job.add('c', 195, gpu, gpu < 2);
        task.add('c', 195, gpu, gpu < 1);
    }
    task.add('c', 195, 0, false); // the same file, as a GRES that the task has none of
    CHECK(job.denials({}) == std::vector<std::string>{"c 195:2 rwm"});
    CHECK(task.denials({&job}) == std::vector<std::string>{"c 195:1 rwm"});
}

TEST_CASE("a release without a field for the peak is given each new peak once") {
    Meter meter({}, {});
    CHECK(poll(meter, 10, 300).rss == 301U);
    CHECK(poll(meter, 20, 300).rss == 21U);
    CHECK(poll(meter, 20, 400).rss == 401U);
}

TEST_CASE("where Slurm kills by the statistic, it is given own memory, and never a peak") {
    Meter meter({.over_memory_kill = true},
                GENERATE(Options{}, parsed(R"({"max_rss": "charged"})")));
    CHECK_FALSE(poll(meter, 10, 300).peak);
    CHECK(poll(meter, 10, 300).rss == 10U);
}

TEST_CASE("file cache counts on request, unless slurm.conf rules it out") {
    Meter charged({.takes_peak = true}, {.max_rss = adapter::MemoryMeasure::charged});
    CHECK(poll(charged, 10, 300).rss == 1010U);
    CHECK(poll(charged, 10, 300).peak == 1300U);
    Meter resident({.takes_peak = true, .no_file_cache = true},
                   {.max_rss = adapter::MemoryMeasure::charged});
    CHECK(poll(resident, 10, 300).peak == 301U);
}

TEST_CASE("only a lock file's exact name is taken for one") {
    const auto id = parse_lock_name(lock_name({1000, 42, "sBG5MANW0JX200", "3+1"}));
    REQUIRE(id);
    CHECK(job_path(*id, true) + "/" + step_group(*id) == "sBG5MANW0JX200/step_3+1");
    CHECK(id->uid == 1000);
    for (const char *name : {"", "cgplugin.json", "step1.", "step1.1.2.job_2", "step1.x.2.job_2.0",
                             "step1.1.2.job_2.0.bak", "step2.1.2.job_2.0", "step1.1.2..0"})
        CHECK_FALSE(parse_lock_name(name));
}

TEST_CASE("a step's lock excludes others for as long as its holder keeps it") {
    namespace fs = boost::filesystem;
    const std::string directory = (fs::temp_directory_path() / fs::unique_path()).string();
    const StepId id{1000, 42, "job_42", "batch"};
    CHECK(steps_with_lock_files(directory).empty());
    auto lock = StepLock::take(directory, id);
    REQUIRE(lock);
    CHECK_FALSE(another_process_can_lock(directory, id));
    lock->mark_unkillable();
    lock.reset();
    CHECK(another_process_can_lock(directory, id));
    CHECK(steps_with_lock_files(directory).size() == 1);

    lock = StepLock::take(directory, id);
    CHECK(lock->unkillable());
    lock->remove();
    CHECK(steps_with_lock_files(directory).empty());
    fs::remove_all(directory);
}
