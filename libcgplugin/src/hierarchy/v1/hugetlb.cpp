// The kernel's manual: Documentation/admin-guide/cgroup-v1/hugetlb.rst.
#include "hierarchy/v1/v1.hpp"
#include "host/system.hpp"

namespace cgp::v1 {
namespace {

class HugetlbController final : public Controller {
public:
    uint32_t id() const override { return CGP_CONTROLLER_HUGETLB; }

    void plan(const DirPtr &dir, Plan &plan) const override {
        plan_hugetlb(dir, plan, "limit_in_bytes", "rsvd.limit_in_bytes", "-1");
    }

    void read_limits(const LimitReader &read) const override {
        read_hugetlb_limits(read, "limit_in_bytes");
    }

    void sample(Source &source, Sample &sample) const override {
        if (!sample.wants_kind(CGP_SAMPLE_HUGETLB))
            return;
        unsigned sizes_used = 0;
        for (const uint64_t size : hugetlb_sizes()) {
            sample.add(CGP_STAT_HUGETLB_BYTES,
                       source.number(hugetlb_file(size, "usage_in_bytes").c_str()));
            if (!sample.wants({CGP_STAT_HUGETLB_PEAK_BYTES}))
                continue;
            const auto peak = source.number(hugetlb_file(size, "max_usage_in_bytes").c_str());
            sample.add(CGP_STAT_HUGETLB_PEAK_BYTES, peak);
            sizes_used += peak > 0U ? 1 : 0;
        }
        // The peaks of two page sizes need not have come at one time.
        if (sizes_used > 1)
            sample.set(CGP_STAT_HUGETLB_PEAK_BYTES, sample.get(CGP_STAT_HUGETLB_PEAK_BYTES),
                       CGP_QUALITY_ESTIMATED);
    }
};

const HugetlbController controller;

} // namespace

const Controller &hugetlb = controller;

} // namespace cgp::v1
