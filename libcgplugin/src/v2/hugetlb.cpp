#include "v2/v2.hpp"

#include "sys/host.hpp"

namespace cgp::v2 {

const Backend hugetlb{
    [](const DirPtr &dir, const Limits &limits, Plan &plan) {
        plan_hugetlb(dir, limits, plan, "max", "rsvd.max", "max");
    },
    [](const Dir &dir, bool, Limits &limits) { read_hugetlb_limits(dir, "max", limits); },
    [](Source &source, uint32_t what, Sample &sample) {
        if ((what & CGP_SAMPLE_HUGETLB) == 0)
            return;
        for (const uint64_t size : hugetlb_sizes())
            sample.add(CGP_STAT_HUGETLB_BYTES,
                       source.number(hugetlb_file(size, "current").c_str()));
    }};

} // namespace cgp::v2
