#include "mcfloat/simulate/workload.hpp"

#include "common/text.hpp"
#include "mcfloat/ranges.hpp"
#include "mcfloat/scan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <stdexcept>

namespace mcfloat::sim {
namespace {

constexpr double median_runtime = 4 * hour;
constexpr double longest_runtime = 48 * hour;
constexpr double mean_runtime = 6.46 * hour; // of the log-normal distribution below, with its cap
constexpr double full_turn = 2 * std::numbers::pi;

void add_nodes(std::vector<int64_t> &nodes, std::string_view list) {
    while (!list.empty()) {
        const std::string_view group = cgp::trim(take_until(list, ','));
        const size_t times = group.find_first_of("xX");
        const auto count = to_count(cgp::trim(group.substr(0, times)));
        const auto slots = to_count(cgp::trim(group.substr(times + 1)), 4096);
        if (times == std::string_view::npos || !count || !slots || *slots == 0)
            throw std::invalid_argument(
                fmt::format("'{}' is not a group of nodes: write 130x16 for 130 nodes of 16 slots "
                            "(1 to 4096)",
                            cgp::printable(group)));
        if (nodes.size() + static_cast<size_t>(*count) > max_nodes)
            throw std::invalid_argument(fmt::format("simulate at most {} nodes", max_nodes));
        nodes.insert(nodes.end(), static_cast<size_t>(*count), *slots);
    }
}

} // namespace

int64_t Farm::total_slots() const {
    return std::accumulate(slots.begin(), slots.end(), int64_t{0});
}

Farm make_farm(std::string_view candidates, std::string_view others) {
    Farm farm;
    add_nodes(farm.slots, candidates);
    farm.candidates = farm.slots.size();
    if (farm.candidates == 0)
        throw std::invalid_argument("the farm has no candidates: give some, as in 130x16");
    add_nodes(farm.slots, others);
    return farm;
}

double Random::uniform() {
    return (static_cast<double>(engine_() >> 12U) + 0.5) * 0x1p-52;
}

int64_t Random::runtime() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    const double normal = radius * std::cos(full_turn * uniform());
    return std::lround(std::clamp(median_runtime * std::exp(normal), 60.0, longest_runtime));
}

// Multicore jobs arrive at random, at a rate that rises and falls through three quarters of each
// period and is zero for the last.
Workload synthesize(const Synthetic &shape, const Farm &farm, int64_t job_width) {
    const auto slots = static_cast<double>(farm.total_slots());
    Workload workload;
    workload.duration = shape.days * day;
    const auto duration = static_cast<double>(workload.duration);
    if (slots * duration / mean_runtime > max_jobs)
        throw std::invalid_argument(
            fmt::format("that would be more than {} jobs: simulate fewer days or nodes", max_jobs));
    workload.backlog = std::max<int64_t>(1, farm.total_slots() / 10);
    workload.seed = ~static_cast<uint64_t>(shape.seed);
    workload.description =
        fmt::format("synthetic, seed {}: multicore demand peaks at {}% of the slots every {} days",
                    shape.seed, shape.peak_percent, shape.period_days);

    const double peak_rate = slots * static_cast<double>(shape.peak_percent) / 100 /
                             static_cast<double>(job_width) / mean_runtime;
    const auto period = static_cast<double>(shape.period_days * day);
    Random random(static_cast<uint64_t>(shape.seed));
    for (double time = 0; peak_rate > 0;) {
        time -= std::log(random.uniform()) / peak_rate;
        if (time >= duration)
            break;
        const double phase = std::min(1.0, std::fmod(time, period) / period / 0.75);
        if (random.uniform() < (1 - std::cos(full_turn * phase)) / 2)
            workload.jobs.push_back({static_cast<int64_t>(time), random.runtime(), job_width});
    }
    return workload;
}

} // namespace mcfloat::sim
