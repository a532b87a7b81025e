// What Grid Engine's daemons and commands write, much of it for a job's user.
#include "common/schedulers/gridengine_state.hpp"
#include "gridengine/qmaster.hpp"
#include "targets.hpp"

#include <boost/filesystem/operations.hpp>

#include <cstdlib>

namespace fuzz {
namespace {

using namespace gridengine;
namespace fs = boost::filesystem;

void spool(std::string_view input) try {
    write_file("config", input);
    write_file("usage", input);
    usage_of_job("ru_maxrss");
    const Task task;
    require(task.job().find_first_not_of("0123456789.") == std::string::npos);
    require(task.name().find('/') == std::string::npos);
    task.hide_binding(true);
} catch (const UnfitJob &unfit) {
    require(*unfit.what() != '\0');
}

// The same text as the answer of qconf and of qstat.
void answers(std::string_view input) try {
    const std::string text(input);
    parse_configurations(text);
    parse_complexes(text);
    for (const auto &[resource, amount] : parse_listing(text, "7.1").requests)
        require(parse_amount(resource, amount) >= 0);
} catch (const UnfitJob &unfit) {
    require(*unfit.what() != '\0');
}

void settings(std::string_view input) {
    fs::create_directories("default/common");
    write_file("default/common/cgplugin.json", input);
    setenv("SGE_ROOT", ".", 1);
    setenv("SGE_CELL", "default", 1);
    load_settings();
}

void state(std::string_view input) {
    write_file("7.json", input);
    // The name leads from /run to the fuzzer's own folder.
    adapter::gridengine::StateDirectory(".." + fs::current_path().string()).load("7");
}

} // namespace

std::vector<Target> gridengine_targets() {
    return {{"gridengine-spool",
             "job_id=7\nja_task_id=1\nbinding=linear:1\nru_maxrss=5\nstdout_path=/a b\n", spool},
            {"gridengine-answers",
             "<job_info><queue_info><Queue-List><job_list><JB_job_number>7</JB_job_number>"
             "<tasks>1</tasks><JB_name>a&amp;b</JB_name><state>r</state><slots>2</slots>"
             "<hard_request name=\"h_rss\">1.5G</hard_request>\n#n1:\nshepherd_cmd none\n"
             "gpu g INT = YES JOB 0 0\n</job_list></Queue-List></queue_info></job_info>",
             answers},
            {"gridengine-settings",
             R"({"memory_resources": ["h_rss"], "gpu_resource": "gpu", "job_report": true,)"
             R"("record_file": "/a"})",
             settings},
            {"gridengine-state",
             R"({"owner":1,"name":"a","began_usec":2,"slots":3,"gpus":1,"memory_bytes":9,)"
             R"("memory_resource":"h_rss","memory_per_slot":true,"variables":["A=0"]})",
             state}};
}

} // namespace fuzz
