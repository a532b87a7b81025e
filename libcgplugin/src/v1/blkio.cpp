#include "v1/v1.hpp"

#include "sys/host.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace cgp::v1 {
namespace {

// In the order of the keys, from CGP_LIMIT_IO_READ_BPS.
constexpr std::array rate_files{"blkio.throttle.read_bps_device", "blkio.throttle.write_bps_device",
                                "blkio.throttle.read_iops_device",
                                "blkio.throttle.write_iops_device"};
// blkio.weight went with the CFQ scheduler in Linux 5.0, so only BFQ's is used.
constexpr const char *weight_file = "blkio.bfq.weight";

void read_io_limits(const Dir &dir, bool /*effective*/, Limits &limits) {
    limits.record(CGP_LIMIT_IO_WEIGHT, dir.read_number(weight_file));
    for (uint32_t i = 0; i < rate_files.size(); ++i) {
        const std::string text = dir.try_read_list(rate_files.at(i)).value_or("");
        const auto words = split(text);
        for (size_t at = 0; at + 1 < words.size(); at += 2)
            if (const auto disk = parse_disk(words[at]))
                limits.record(CGP_LIMIT_IO_READ_BPS + i, parse_number(words[at + 1]), *disk);
    }
}

void plan_io(const DirPtr &dir, const Limits &limits, Plan &plan) {
    if (const auto weight = limits.get(CGP_LIMIT_IO_WEIGHT)) {
        if (dir->has(weight_file))
            plan.add({CGP_LIMIT_IO_WEIGHT, dir, weight_file, bfq_weight(*weight)});
        else if (*weight != CGP_UNLIMITED)
            plan.unsupported(CGP_LIMIT_IO_WEIGHT, "on cgroup v1 it needs the BFQ I/O scheduler",
                             "load it (modprobe bfq) and select it for the disk");
    }
    Limits current;
    if (!plan.fresh())
        read_io_limits(*dir, false, current);
    for (const Limits::Entry &limit : limits.entries()) {
        if (limit.key < CGP_LIMIT_IO_READ_BPS || limit.key > CGP_LIMIT_IO_WRITE_IOPS)
            continue;
        const auto line = [&](uint64_t value) {
            return fmt::format("{} {}", format_disk(limit.qualifier), limit_text(value, "0"));
        };
        plan.add({limit.key, dir, rate_files.at(limit.key - CGP_LIMIT_IO_READ_BPS),
                  line(limit.value), whole_disk_advice,
                  line(current.get(limit.key, limit.qualifier).value_or(CGP_UNLIMITED))});
    }
}

// Lines are "8:0 Read 4096". The key for writes follows that for reads.
void sum_disks(const Dir &dir, const char *file, uint32_t read_key, Sample &sample) {
    const auto text = dir.try_read_list(file);
    if (!text)
        return;
    sample.set(read_key, 0);
    sample.set(read_key + 1, 0);
    for (const auto line : split(*text, "\n")) {
        const auto words = split(line);
        if (words.size() == 3 && (words[1] == "Read" || words[1] == "Write") &&
            !is_stacked_disk(words[0]))
            sample.add(words[1] == "Read" ? read_key : read_key + 1, parse_number(words[2]));
    }
}

void sample_io(Source &source, uint32_t what, Sample &sample) {
    if ((what & CGP_SAMPLE_IO) == 0)
        return;
    sum_disks(source.dir(), "blkio.throttle.io_service_bytes_recursive", CGP_STAT_IO_READ_BYTES,
              sample);
    sum_disks(source.dir(), "blkio.throttle.io_serviced_recursive", CGP_STAT_IO_READS, sample);
}

} // namespace

const Backend blkio{plan_io, read_io_limits, sample_io};

} // namespace cgp::v1
