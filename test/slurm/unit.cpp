// The Slurm plugin's decisions, which need neither Slurm nor a cgroup.
#include "catch.hpp"

#include "common/handles.hpp"
#include "slurm/claims.hpp"
#include "slurm/layout.hpp"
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
                                              {CGP_STAT_MEMORY_CHARGED_BYTES, own + 1000},
                                              {CGP_STAT_MEMORY_PEAK_BYTES, own_peak + 1000}};
    return meter.usage([&](uint32_t key) {
        return sample.contains(key) ? std::optional(sample.at(key)) : std::nullopt;
    });
}

bool another_process_can_claim(const std::string &directory, const StepId &id) {
    const pid_t child = fork();
    if (child == 0)
        _exit(Claim::take(directory, id) ? 0 : 1);
    int status = -1;
    waitpid(child, &status, 0);
    return status == 0;
}

} // namespace

TEST_CASE("options read the same however an editor saved them") {
    const Options options = parsed("\xEF\xBB\xBF{\r\n\"Max_RSS\": \"Charged\", // cache too\r\n"
                                   "\"pids_max\": \"64\", \"delegate\": \"yes\",\r\n}");
    CHECK(options.charged_rss);
    CHECK(options.pids_max == 64U);
    CHECK(options.delegate);
    CHECK_FALSE(options.oom_kill_step);
}

TEST_CASE("the sample options are valid") {
    const auto text = adapter::read_file(CGP_SAMPLE_OPTIONS, 4096);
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
                                                          {CGP_LIMIT_MEMORY_HIGH_BYTES, 300 * MiB},
                                                          {CGP_LIMIT_SWAP_MAX_BYTES, 100 * MiB}});
    CHECK(memory_limits(request, {}, false) == LimitValues{{CGP_LIMIT_MEMORY_MAX_BYTES, 400 * MiB},
                                                           {CGP_LIMIT_MEMORY_LOW_BYTES, 300 * MiB},
                                                           {CGP_LIMIT_SWAP_MAX_BYTES, 100 * MiB},
                                                           {CGP_LIMIT_SWAPPINESS, 7}});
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
    CHECK(poll(meter, 10, 300).rss == 300U);
    CHECK(poll(meter, 20, 300).rss == 20U);
    CHECK(poll(meter, 20, 400).rss == 400U);
}

TEST_CASE("a peak never stands in for the current value where Slurm kills by it") {
    Meter meter({.kills_on_sum = true}, {});
    CHECK(poll(meter, 10, 300).rss == 10U);
}

TEST_CASE("file cache counts on request, unless slurm.conf rules it out") {
    Meter charged({.takes_peak = true}, {.charged_rss = true});
    CHECK(poll(charged, 10, 300).rss == 1010U);
    CHECK(poll(charged, 10, 300).peak == 1300U);
    Meter own({.takes_peak = true, .no_file_cache = true}, {.charged_rss = true});
    CHECK(poll(own, 10, 300).peak == 300U);
}

TEST_CASE("only a claim's exact name is taken for one") {
    const auto id = parse_claim_name(claim_name({1000, 42, "sBG5MANW0JX200", "3+1"}));
    REQUIRE(id);
    CHECK(job_path(*id, true) + "/" + step_group(*id) == "sBG5MANW0JX200/step_3+1");
    CHECK(id->uid == 1000);
    for (const char *name : {"", "cgplugin.json", "step1.", "step1.1.2.job_2", "step1.x.2.job_2.0",
                             "step1.1.2.job_2.0.bak", "step2.1.2.job_2.0", "step1.1.2..0"})
        CHECK_FALSE(parse_claim_name(name));
}

TEST_CASE("a claim excludes others for as long as its holder keeps it") {
    namespace fs = boost::filesystem;
    const std::string directory = (fs::temp_directory_path() / fs::unique_path()).string();
    const StepId id{1000, 42, "job_42", "batch"};
    CHECK(claimed_steps(directory).empty());
    auto claim = Claim::take(directory, id);
    REQUIRE(claim);
    CHECK_FALSE(another_process_can_claim(directory, id));
    claim->mark_stuck();
    claim.reset();
    CHECK(another_process_can_claim(directory, id));
    CHECK(claimed_steps(directory).size() == 1);

    claim = Claim::take(directory, id);
    CHECK(claim->stuck());
    claim->remove();
    CHECK(claimed_steps(directory).empty());
    fs::remove_all(directory);
}
