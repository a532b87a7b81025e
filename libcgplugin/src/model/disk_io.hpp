// A group's I/O, from the kernel's counts for each block device. The kernel counts a request on
// the device that the job used, and may count it again on each device below that one.
#pragma once

#include "model/stats.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace cgp {

// How a block device passes its I/O on.
struct Stacking {
    struct Lower {
        std::string disk; // "8:0", also for a partition of it
        bool partition = false;
    };
    std::vector<Lower> lower; // of a device-mapper, md, bcache or DRBD device
    bool loop = false;        // to a file, on any disk
    bool on_loop = false;     // it is a loop device, or is built on one
};

struct DiskIo {
    std::string disk;
    // Bytes read, bytes written, reads and writes: the order of the keys.
    std::array<uint64_t, 4> counts{};
    Stacking stacking;
};

// From io.stat.
std::vector<DiskIo> parse_io_stat(std::string_view text);
// From blkio.throttle.io_service_bytes and blkio.throttle.io_serviced.
std::vector<DiskIo> parse_blkio_stat(std::string_view bytes, std::string_view requests);

// Sets the bytes and the requests of one direction, each counted once. They are estimated where a
// lower device's counts may or may not be the upper one's.
void set_io_totals(const std::vector<DiskIo> &disks, bool writes, Stats &stats,
                   uint8_t quality = CGP_QUALITY_EXACT);

} // namespace cgp
