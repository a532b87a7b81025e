// The readers of records, finished or not, and all that is done with what they accept.
#include "base/text.hpp"
#include "cli/report/formats.hpp"
#include "cli/report/input.hpp"
#include "common/handles.hpp"
#include "common/record/recorder.hpp"
#include "targets.hpp"

#include <algorithm>

namespace fuzz {
namespace {

using namespace cli::records;

void check_formats(const Ranking &ranking) {
    std::string text;
    const Sink sink = [&text](std::string_view more) { text += more; };
    write_html(ranking, sink);
    require(text.find("<x") == std::string::npos);
    write_text(ranking, sink);
    write_csv(ranking, sink);
    write_json(ranking, sink);
    require(text.find('\a') == std::string::npos && cgp::valid_utf8(text) == text);
}

// The size of the input chooses between the ranking and one job.
void job_records(std::string_view input) {
    const Query query{.job = input.size() % 2 == 0 ? "" : "7"};
    const std::string file = file_holding(input);
    const Listener deaf{[](const std::string &) {}, [](uint64_t, uint64_t) {}};
    Records records(std::nullopt, query.job);
    read_files({file}, records, deaf);
    const Ranking ranking(records, query, 0);
    check_formats(ranking);

    read_files({file}, records, deaf);
    const Ranking twice(records, query, 0);
    require(std::ranges::equal(ranking.jobs, twice.jobs, [](const auto &one, const auto &other) {
        return std::ranges::equal(one.run, other.run);
    }));
}

// What PBS's hook keeps of a running job between its events.
void recorder_state(std::string_view input) {
    auto recorder = adapter::record::Recorder::load(input, "input");
    recorder.finish(adapter::make<adapter::Stats>(cgp_stats_new).get());
    require(!recorder.save().empty());
}

} // namespace

std::vector<Target> record_targets() {
    static const std::string saved = adapter::record::Recorder().save();
    return {{"recorder-state", saved, recorder_state},
            {"job-records",
             R"({"version":1,"time":9,"node":"a","job_id":7,"step":"batch","name":"<x\u0007",)"
             R"("uid":0,"nodes":2,"wall_usec":8e6,"completed":true,"advice":["a"],"verdict":"ok",)"
             R"("job":{"granted":{"cpus":2,"memory_bytes":9,"gpus":1},"needed":{"cpus":1},)"
             R"("memory_peak_bytes":5},"stats":{"cpu_usage_usec":5,"gpu_busy_usec":1},)"
             R"("timeline":{"interval_usec":4e6,"cpu_percent":[1,90],"io_stall_percent":[5]}})"
             "\n"
             R"({"version":1,"time":8,"node":"b","job_id":7,"step":"0","uid":0,"wall_usec":3e6,)"
             R"("needed":{"cpus":2},"gpus":[],"timeline":{"interval_usec":1e5,"memory_kib":[3]}})"
             "\n"
             R"({"version":1,"scheduler":"pbs","time":8,"node":"b","job_id":"7.s","uid":1,)"
             R"("wall_usec":1,"granted":{"memory_bytes":4},"orphaned":false,)"
             R"("stats":{"memory_resident_peak_bytes":2},)"
             R"("quality":{"memory_resident_peak_bytes":"sampled"}})",
             job_records}};
}

} // namespace fuzz
