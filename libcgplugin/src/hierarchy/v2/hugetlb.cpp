#include "hierarchy/v2/v2.hpp"
#include "host/system.hpp"

namespace cgp::v2 {
namespace {

class HugetlbController final : public Controller {
public:
    uint32_t id() const override { return CGP_CONTROLLER_HUGETLB; }

    void plan(const DirPtr &dir, Plan &plan) const override {
        plan_hugetlb(dir, plan, "max", "rsvd.max", "max");
    }

    void read_limits(const LimitReader &read) const override { read_hugetlb_limits(read, "max"); }

    void sample(Source &source, Sample &sample) const override {
        if (sample.wants_kind(CGP_SAMPLE_HUGETLB))
            sample.set(CGP_STAT_HUGETLB_BYTES, hugetlb_usage(source));
    }
};

const HugetlbController controller;

} // namespace

const Controller &hugetlb = controller;

std::optional<uint64_t> hugetlb_usage(Source &source) {
    std::optional<uint64_t> total;
    for (const uint64_t size : hugetlb_sizes())
        if (const auto bytes = source.number(hugetlb_file(size, "current").c_str()))
            total = total.value_or(0) + *bytes;
    return total;
}

} // namespace cgp::v2
