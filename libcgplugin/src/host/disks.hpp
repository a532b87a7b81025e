// The host's block devices, from sysfs. A disk is named by its number, "8:0".
#pragma once

#include "model/disk_io.hpp"

namespace cgp {

// Whole disks, without their partitions.
std::vector<std::string> disk_numbers();
// Fills in the stacking of those that have seen I/O.
void read_stacking(std::vector<DiskIo> &disks);
bool any_disk_uses_bfq();

} // namespace cgp
