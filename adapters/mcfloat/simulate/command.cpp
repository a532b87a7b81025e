#include "mcfloat/simulate/command.hpp"

#include "base/files.hpp"
#include "common/text.hpp"
#include "mcfloat/simulate/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

namespace mcfloat::sim {
namespace {

Workload load_workload(const Options &options, const Farm &farm, int64_t job_width) {
    const std::string &path = options.swf_file;
    if (path.empty())
        return synthesize(options.synthetic, farm, job_width);
    return read_swf(cgp::plain_text(cgp::read_input(path, size_t{1} << 30U), path), path,
                    job_width);
}

} // namespace

std::string compare(const Options &options, const Policy &policy) {
    const Farm farm = make_farm(options.candidates, options.others);
    const auto candidates_end = farm.slots.begin() + static_cast<ptrdiff_t>(farm.candidates);
    if (*std::max_element(farm.slots.begin(), candidates_end) < policy.job_width)
        throw std::invalid_argument(fmt::format(
            "no candidate has the {} slots of a job: give larger --candidates", policy.job_width));
    if (options.static_nodes > static_cast<int64_t>(farm.candidates))
        throw std::invalid_argument(
            fmt::format("--static-nodes is more than the {} candidates", farm.candidates));

    Setup setup{farm, load_workload(options, farm, policy.job_width), policy,
                options.interval_seconds};
    setup.static_nodes = options.static_nodes < 0 ? static_nodes_for(farm, setup.workload)
                                                  : static_cast<size_t>(options.static_nodes);
    std::vector<Result> results;
    for (const Strategy strategy :
         {Strategy::no_pool, Strategy::static_pool, Strategy::nikhef, Strategy::pic})
        results.push_back(simulate(setup, strategy));

    if (!options.svg_file.empty())
        cgp::replace_file(options.svg_file, chart_svg(setup, results), {.durable = false});
    return options.json ? report_json(setup, results) : report_text(setup, results);
}

} // namespace mcfloat::sim
