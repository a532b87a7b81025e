// The kernel's manuals: Documentation/scheduler/sched-bwc.rst and
// Documentation/admin-guide/cgroup-v1/cpuacct.rst.
#include "hierarchy/v1/v1.hpp"

#include <algorithm>

namespace cgp::v1 {
namespace {

constexpr uint64_t default_shares = 1024;

class CpuController final : public Controller {
public:
    uint32_t id() const override { return CGP_CONTROLLER_CPU; }

    void plan(const DirPtr &dir, Plan &plan) const override {
        if (const auto weight = plan.take(CGP_LIMIT_CPU_WEIGHT))
            plan.add({CGP_LIMIT_CPU_WEIGHT, dir, "cpu.shares",
                      std::to_string(*weight == CGP_UNLIMITED
                                         ? default_shares
                                         : *weight * default_shares / default_weight)});
        constexpr const char *advice =
            "on cgroup v1 a quota cannot exceed the parent's or fall below "
            "a child's: change those first";
        // Each write is checked against the parent, and the old quota may not fit the new period.
        if (!plan.fresh() && plan.take(CGP_LIMIT_CPU_QUOTA_USEC) &&
            plan.take(CGP_LIMIT_CPU_PERIOD_USEC))
            plan.add({CGP_LIMIT_CPU_QUOTA_USEC, dir, "cpu.cfs_quota_us", "-1"});
        plan.add(CGP_LIMIT_CPU_PERIOD_USEC, dir, "cpu.cfs_period_us", "100000", advice);
        plan.add(CGP_LIMIT_CPU_QUOTA_USEC, dir, "cpu.cfs_quota_us", "-1", advice);
    }

    void read_limits(const LimitReader &read) const override {
        read.limit(CGP_LIMIT_CPU_QUOTA_USEC, "cpu.cfs_quota_us");
        read.number(CGP_LIMIT_CPU_PERIOD_USEC, "cpu.cfs_period_us");
        if (!read.wants(CGP_LIMIT_CPU_WEIGHT))
            return;
        if (const auto shares = read.dir.read_number("cpu.shares"))
            read.limits.record(
                CGP_LIMIT_CPU_WEIGHT,
                std::clamp<uint64_t>(
                    (*shares * default_weight + default_shares / 2) / default_shares, 1, 10000));
    }

    void sample(Source &source, Sample &sample) const override {
        if (!sample.wants({CGP_STAT_CPU_PERIODS, CGP_STAT_CPU_THROTTLED_PERIODS,
                           CGP_STAT_CPU_THROTTLED_USEC}))
            return;
        const auto [periods, throttled, nanoseconds] =
            fields<3>(source.read("cpu.stat"), {"nr_periods", "nr_throttled", "throttled_time"});
        sample.set(CGP_STAT_CPU_PERIODS, periods);
        sample.set(CGP_STAT_CPU_THROTTLED_PERIODS, throttled);
        if (nanoseconds)
            sample.set(CGP_STAT_CPU_THROTTLED_USEC, *nanoseconds / 1000);
    }
};

class CpuacctController final : public Controller {
public:
    uint32_t id() const override { return CGP_CONTROLLER_CPUACCT; }

    void sample(Source &source, Sample &sample) const override {
        const auto nanoseconds =
            sample.wants_kind(CGP_SAMPLE_CPU) ? source.number("cpuacct.usage") : std::nullopt;
        if (!nanoseconds)
            return;
        const uint64_t total = *nanoseconds / 1000;
        sample.set(CGP_STAT_CPU_USAGE_USEC, total);
        if (!sample.wants({CGP_STAT_CPU_USER_USEC, CGP_STAT_CPU_SYSTEM_USEC}))
            return;
        // The total is exact but the split is in ticks, so share the total out, as v2 does.
        const auto ticks = fields<2>(source.read("cpuacct.stat"), {"user", "system"});
        const auto user_ticks = static_cast<double>(ticks[0].value_or(0));
        const auto system_ticks = static_cast<double>(ticks[1].value_or(0));
        const double share = system_ticks > 0 ? system_ticks / (user_ticks + system_ticks) : 0;
        const auto system =
            std::min(total, static_cast<uint64_t>(static_cast<double>(total) * share));
        sample.set(CGP_STAT_CPU_USER_USEC, total - system);
        sample.set(CGP_STAT_CPU_SYSTEM_USEC, system);
    }
};

const CpuController cpu_controller;
const CpuacctController cpuacct_controller;

} // namespace

const Controller &cpu = cpu_controller;
const Controller &cpuacct = cpuacct_controller;

} // namespace cgp::v1
