#include "v2/v2.hpp"

#include "sys/host.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace cgp::v2 {
namespace {

// In the order of the keys, from CGP_LIMIT_IO_READ_BPS and from CGP_STAT_IO_READ_BYTES.
constexpr std::array rate_names{"rbps", "wbps", "riops", "wiops"};
constexpr std::array stat_names{"rbytes", "wbytes", "rios", "wios"};

void read_io_limits(const Dir &dir, bool /*effective*/, Limits &limits) {
    const auto weight = dir.read_field("io.weight", "default");
    limits.record(CGP_LIMIT_IO_WEIGHT,
                  weight ? weight : dir.read_field("io.bfq.weight", "default"));
    const std::string text = dir.try_read_list("io.max").value_or("");
    for (const auto line : split(text, "\n")) {
        const auto disk = parse_disk(line.substr(0, line.find(' ')));
        for (uint32_t i = 0; disk && i < rate_names.size(); ++i)
            limits.record(CGP_LIMIT_IO_READ_BPS + i,
                          parse_number(assignment(line, rate_names.at(i)).value_or("")), *disk);
    }
}

void plan_io(const DirPtr &dir, const Limits &limits, Plan &plan) {
    if (const auto weight = limits.get(CGP_LIMIT_IO_WEIGHT)) {
        // Each file serves one I/O scheduler.
        const bool bfq = dir->has("io.bfq.weight");
        if (bfq)
            plan.add({CGP_LIMIT_IO_WEIGHT, dir, "io.bfq.weight", bfq_weight(*weight)});
        if (!bfq || dir->has("io.weight"))
            plan.add(limits, CGP_LIMIT_IO_WEIGHT, dir, "io.weight", "100");
    }
    Limits current;
    if (!plan.fresh())
        read_io_limits(*dir, false, current);
    for (const Limits::Entry &limit : limits.entries()) {
        if (limit.key < CGP_LIMIT_IO_READ_BPS || limit.key > CGP_LIMIT_IO_WRITE_IOPS)
            continue;
        const auto line = [&](uint64_t value) {
            return fmt::format("{} {}={}", format_disk(limit.qualifier),
                               rate_names.at(limit.key - CGP_LIMIT_IO_READ_BPS),
                               limit_text(value, "max"));
        };
        plan.add({limit.key, dir, "io.max", line(limit.value), whole_disk_advice,
                  line(current.get(limit.key, limit.qualifier).value_or(CGP_UNLIMITED))});
    }
}

void sample_io(Source &source, uint32_t what, Sample &sample) {
    if ((what & CGP_SAMPLE_IO) == 0)
        return;
    // An empty file means no I/O yet.
    const auto text = source.dir().try_read_list("io.stat");
    if (!text)
        return;
    auto lines = split(*text, "\n");
    std::erase_if(lines, [](std::string_view line) {
        return is_stacked_disk(line.substr(0, line.find(' ')));
    });
    for (uint32_t i = 0; i < stat_names.size(); ++i) {
        sample.set(CGP_STAT_IO_READ_BYTES + i, 0);
        for (const auto line : lines)
            sample.add(CGP_STAT_IO_READ_BYTES + i,
                       parse_number(assignment(line, stat_names.at(i)).value_or("")));
    }
}

} // namespace

const Backend io{plan_io, read_io_limits, sample_io};

} // namespace cgp::v2
