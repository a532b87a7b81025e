#include "v2/v2.hpp"

#include <fmt/core.h>

namespace cgp::v2 {
namespace {

void read_cpu_limits(const Dir &dir, bool /*effective*/, Limits &limits) {
    limits.record(CGP_LIMIT_CPU_WEIGHT, dir.read_number("cpu.weight"));
    const std::string text = dir.try_read("cpu.max").value_or("");
    if (const auto words = split(text); words.size() == 2) {
        limits.record(CGP_LIMIT_CPU_QUOTA_USEC, parse_kernel_limit(words[0]));
        limits.record(CGP_LIMIT_CPU_PERIOD_USEC, parse_number(words[1]));
    }
}

void plan_cpu(const DirPtr &dir, const Limits &limits, Plan &plan) {
    plan.add(limits, CGP_LIMIT_CPU_WEIGHT, dir, "cpu.weight", "100");
    auto quota = limits.get(CGP_LIMIT_CPU_QUOTA_USEC);
    const auto period = limits.get(CGP_LIMIT_CPU_PERIOD_USEC);
    if (!quota && !period)
        return;
    // The file takes a quota alone, but no period alone.
    if (!quota) {
        Limits current;
        read_cpu_limits(*dir, false, current);
        quota = current.get(CGP_LIMIT_CPU_QUOTA_USEC).value_or(CGP_UNLIMITED);
    }
    std::string value = limit_text(*quota, "max");
    if (period)
        value += fmt::format(" {}", *period == CGP_UNLIMITED ? default_cpu_period_usec : *period);
    plan.add({CGP_LIMIT_CPU_QUOTA_USEC, dir, "cpu.max", value});
}

} // namespace

// cpu.stat is there without the controller, so `core` reads it.
const Backend cpu{plan_cpu, read_cpu_limits, nullptr};

} // namespace cgp::v2
