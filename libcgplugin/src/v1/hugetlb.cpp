#include "v1/v1.hpp"

#include "sys/host.hpp"

namespace cgp::v1 {

const Backend hugetlb{
    [](const DirPtr &dir, const Limits &limits, Plan &plan) {
        plan_hugetlb(dir, limits, plan, "limit_in_bytes", "rsvd.limit_in_bytes", "-1");
    },
    [](const Dir &dir, bool, Limits &limits) {
        read_hugetlb_limits(dir, "limit_in_bytes", limits);
    },
    [](Source &source, uint32_t what, Sample &sample) {
        if ((what & CGP_SAMPLE_HUGETLB) == 0)
            return;
        unsigned sizes_used = 0;
        for (const uint64_t size : hugetlb_sizes()) {
            sample.add(CGP_STAT_HUGETLB_BYTES,
                       source.number(hugetlb_file(size, "usage_in_bytes").c_str()));
            const auto peak = source.number(hugetlb_file(size, "max_usage_in_bytes").c_str());
            sample.add(CGP_STAT_HUGETLB_PEAK_BYTES, peak);
            sizes_used += peak > 0U ? 1 : 0;
        }
        // The peaks of two page sizes need not have come at one time.
        if (sizes_used > 1)
            sample.set(CGP_STAT_HUGETLB_PEAK_BYTES, sample.get(CGP_STAT_HUGETLB_PEAK_BYTES),
                       CGP_QUALITY_ESTIMATED);
    }};

} // namespace cgp::v1
