#include "model/disk_io.hpp"

#include "base/text.hpp"

#include <algorithm>

namespace cgp {
namespace {

struct Amount {
    uint64_t bytes = 0;
    uint64_t requests = 0;

    void add(const Amount &other) {
        bytes += other.bytes;
        requests += other.requests;
    }
    // By bytes, since a lower device may see the same I/O in more requests.
    Amount without(const Amount &other) const {
        if (bytes <= other.bytes)
            return {};
        return {bytes - other.bytes, std::max<uint64_t>(minus(requests, other.requests), 1)};
    }
};

Amount amount_of(const DiskIo &disk, bool writes) {
    return {disk.counts.at(writes ? 1 : 0), disk.counts.at(writes ? 3 : 2)};
}

} // namespace

std::vector<DiskIo> parse_io_stat(std::string_view text) {
    constexpr std::array names{"rbytes", "wbytes", "rios", "wios"};
    std::vector<DiskIo> disks;
    // By words, since some kernels end no line after a disk without I/O.
    for (const auto word : split(text)) {
        if (word.find('=') == std::string_view::npos)
            disks.push_back({std::string(word)});
        for (size_t i = 0; i < names.size() && !disks.empty(); ++i)
            if (const auto value = assignment(word, names.at(i)))
                disks.back().counts.at(i) = parse_number(*value).value_or(0);
    }
    return disks;
}

std::vector<DiskIo> parse_blkio_stat(std::string_view bytes, std::string_view requests) {
    std::vector<DiskIo> disks;
    for (const size_t first : {0, 2}) {
        // Lines are "8:0 Read 4096".
        for (const auto line : split(first == 0 ? bytes : requests, "\n")) {
            const auto words = split(line);
            if (words.size() != 3 || (words[1] != "Read" && words[1] != "Write"))
                continue;
            auto disk = std::find_if(disks.begin(), disks.end(),
                                     [&](const DiskIo &known) { return known.disk == words[0]; });
            if (disk == disks.end())
                disk = disks.insert(disk, {std::string(words[0])});
            disk->counts.at(first + (words[1] == "Read" ? 0 : 1)) =
                parse_number(words[2]).value_or(0);
        }
    }
    return disks;
}

// Neither end of a stack will do alone. The bottom misses what dm-crypt, RAID 5 and multipath pass
// on without the cgroup, and has a mirror's twice. The top misses a disk's other partitions.
void set_io_totals(const std::vector<DiskIo> &disks, bool writes, Stats &stats, uint8_t quality) {
    Amount total;
    Amount on_loops;
    Amount elsewhere;
    for (const DiskIo &disk : disks) {
        Amount from_above;
        bool shared = false;
        for (const DiskIo &upper : disks) {
            const auto &lower = upper.stacking.lower;
            const auto link = std::find_if(lower.begin(), lower.end(), [&](const auto &each) {
                return each.disk == disk.disk;
            });
            if (link == lower.end() || amount_of(upper, writes).bytes == 0)
                continue;
            from_above.add(amount_of(upper, writes));
            shared = shared || link->partition;
        }
        const Amount own = amount_of(disk, writes);
        if (from_above.bytes != 0 && own.bytes != 0 &&
            (shared ? own.bytes != from_above.bytes : own.bytes > from_above.bytes))
            quality = CGP_QUALITY_ESTIMATED;
        if (disk.stacking.loop)
            on_loops.add(own);
        (disk.stacking.on_loop ? total : elsewhere).add(own.without(from_above));
    }
    // A loop device's I/O comes again on the disk of its file, unless that is cached. Which disk
    // it was cannot be told once the device is detached.
    if (on_loops.bytes != 0 && elsewhere.bytes != 0)
        quality = CGP_QUALITY_ESTIMATED;
    total.add(elsewhere.without(on_loops));
    stats.set(writes ? CGP_STAT_IO_WRITE_BYTES : CGP_STAT_IO_READ_BYTES, total.bytes, quality);
    stats.set(writes ? CGP_STAT_IO_WRITES : CGP_STAT_IO_READS, total.requests, quality);
}

} // namespace cgp
