// cpu.stat is there without the controller, so core.cpp reads it.
#include "hierarchy/v2/v2.hpp"

#include <fmt/format.h>

namespace cgp::v2 {
namespace {

class CpuController final : public Controller {
public:
    uint32_t id() const override { return CGP_CONTROLLER_CPU; }

    void plan(const DirPtr &dir, Plan &plan) const override {
        plan.add(CGP_LIMIT_CPU_WEIGHT, dir, "cpu.weight", "100");
        auto quota = plan.take(CGP_LIMIT_CPU_QUOTA_USEC);
        const auto period = plan.take(CGP_LIMIT_CPU_PERIOD_USEC);
        if (!quota && !period)
            return;
        // The file takes a quota alone, but no period alone.
        if (!quota) {
            Limits current;
            read_limits({*dir, current});
            quota = current.get(CGP_LIMIT_CPU_QUOTA_USEC).value_or(CGP_UNLIMITED);
        }
        std::string value = limit_text(*quota, "max");
        if (period)
            value +=
                fmt::format(" {}", *period == CGP_UNLIMITED ? default_cpu_period_usec : *period);
        plan.add({CGP_LIMIT_CPU_QUOTA_USEC, dir, "cpu.max", value});
    }

    void read_limits(const LimitReader &read) const override {
        read.number(CGP_LIMIT_CPU_WEIGHT, "cpu.weight");
        const std::string text = read.dir.try_read("cpu.max").value_or("");
        if (const auto words = split(text); words.size() == 2) {
            read.limits.record(CGP_LIMIT_CPU_QUOTA_USEC, parse_kernel_limit(words[0]));
            read.limits.record(CGP_LIMIT_CPU_PERIOD_USEC, parse_number(words[1]));
        }
    }
};

const CpuController controller;

} // namespace

const Controller &cpu = controller;

} // namespace cgp::v2
