#include "hierarchy/v2/v2.hpp"
#include "host/disks.hpp"

#include <fmt/format.h>

#include <array>

namespace cgp::v2 {
namespace {

// In the order of the keys, from CGP_LIMIT_IO_READ_BPS.
constexpr std::array rate_names{"rbps", "wbps", "riops", "wiops"};

bool any_disk_uses_io_cost(const Dir &dir) {
    const DirPtr top = dir.nearest_with("io.cost.qos");
    return top &&
           top->try_read_list("io.cost.qos").value_or("").find("enable=1") != std::string::npos;
}

void plan_weight(const DirPtr &dir, uint64_t weight, Plan &plan) {
    // Each file serves one I/O scheduler.
    const bool bfq = dir->has("io.bfq.weight");
    const bool cost = dir->has("io.weight");
    if (!is_default_weight(weight) && !(bfq && any_disk_uses_bfq()) &&
        !(cost && any_disk_uses_io_cost(*dir)))
        return plan.unsupported(CGP_LIMIT_IO_WEIGHT, "no disk uses BFQ or the io.cost model",
                                fmt::format("{}, or enable the disk in io.cost.qos", bfq_advice));
    if (bfq)
        plan.add({CGP_LIMIT_IO_WEIGHT, dir, "io.bfq.weight", bfq_weight(weight)});
    if (cost)
        plan.add({CGP_LIMIT_IO_WEIGHT, dir, "io.weight", limit_text(weight, "100")});
}

class IoController final : public Controller {
public:
    uint32_t id() const override { return CGP_CONTROLLER_IO; }

    void plan(const DirPtr &dir, Plan &plan) const override {
        if (const auto weight = plan.take(CGP_LIMIT_IO_WEIGHT))
            plan_weight(dir, *weight, plan);
        Limits current;
        if (!plan.fresh())
            read_limits({*dir, current});
        for (uint32_t key = CGP_LIMIT_IO_READ_BPS; key <= CGP_LIMIT_IO_WRITE_IOPS; ++key) {
            for (const Limits::Entry &limit : plan.take_entries(key)) {
                const auto line = [&](uint64_t value) {
                    return fmt::format("{} {}={}", format_disk(limit.qualifier),
                                       rate_names.at(key - CGP_LIMIT_IO_READ_BPS),
                                       limit_text(value, "max"));
                };
                plan.add({key, dir, "io.max", line(limit.value), whole_disk_advice,
                          line(current.get(key, limit.qualifier).value_or(CGP_UNLIMITED))});
            }
        }
    }

    void read_limits(const LimitReader &read) const override {
        const auto weight = read.dir.read_field("io.weight", "default");
        read.limits.record(CGP_LIMIT_IO_WEIGHT,
                           weight ? weight : read.dir.read_field("io.bfq.weight", "default"));
        const std::string text = read.dir.try_read_list("io.max").value_or("");
        for (const auto line : split(text, "\n")) {
            const auto disk = parse_disk(line.substr(0, line.find(' ')));
            for (uint32_t i = 0; disk && i < rate_names.size(); ++i)
                read.limits.record(CGP_LIMIT_IO_READ_BPS + i,
                                   parse_number(assignment(line, rate_names.at(i)).value_or("")),
                                   *disk);
        }
    }

    void sample(Source &source, Sample &sample) const override {
        if (!sample.wants_kind(CGP_SAMPLE_IO))
            return;
        // An empty file means no I/O yet.
        const auto text = source.dir().try_read_list("io.stat");
        if (!text)
            return;
        std::vector<DiskIo> disks = parse_io_stat(*text);
        read_stacking(disks);
        set_io_totals(disks, false, sample);
        set_io_totals(disks, true, sample);
    }
};

const IoController controller;

} // namespace

const Controller &io = controller;

} // namespace cgp::v2
