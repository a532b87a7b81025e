// Every limit. Names, parsing and the checks of a value all come from this table.
#pragma once

#include "model/size.hpp"

#include <cgplugin/cgplugin.h>

#include <iterator>

namespace cgp {

enum class LimitKind : uint8_t { size, number, list };
enum class LimitQualifier : uint8_t { none, page_size, disk };
// A ceiling binds the whole subtree. Weights and protections hold nobody back on an idle node.
enum LimitRole : uint8_t { no_ceiling, ceiling };

inline constexpr uint64_t largest_limit = (uint64_t{1} << 63) - 1;
inline constexpr uint64_t most_iops = UINT32_MAX - 1;

struct LimitRow {
    uint32_t key;
    const char *name;
    uint32_t controller;
    LimitKind kind;
    LimitRole role;
    uint64_t least = 0; // the range is the kernel's
    uint64_t most = largest_limit;
    LimitQualifier qualifier = LimitQualifier::none;
};

inline constexpr LimitRow limit_table[] = {
    {CGP_LIMIT_MEMORY_MAX_BYTES, "memory_max_bytes", CGP_CONTROLLER_MEMORY, LimitKind::size,
     ceiling},
    {CGP_LIMIT_MEMORY_HIGH_BYTES, "memory_high_bytes", CGP_CONTROLLER_MEMORY, LimitKind::size,
     ceiling},
    {CGP_LIMIT_MEMORY_LOW_BYTES, "memory_low_bytes", CGP_CONTROLLER_MEMORY, LimitKind::size,
     no_ceiling},
    {CGP_LIMIT_SWAP_MAX_BYTES, "swap_max_bytes", CGP_CONTROLLER_MEMORY, LimitKind::size, ceiling},
    {CGP_LIMIT_SWAPPINESS, "swappiness", CGP_CONTROLLER_MEMORY, LimitKind::number, no_ceiling, 0,
     200},
    {CGP_LIMIT_OOM_KILL_ALL, "oom_kill_all", CGP_CONTROLLER_MEMORY, LimitKind::number, no_ceiling,
     0, 1},
    {CGP_LIMIT_CPUS, "cpus", CGP_CONTROLLER_CPUSET, LimitKind::list, no_ceiling},
    {CGP_LIMIT_MEMS, "mems", CGP_CONTROLLER_CPUSET, LimitKind::list, no_ceiling},
    {CGP_LIMIT_CPU_WEIGHT, "cpu_weight", CGP_CONTROLLER_CPU, LimitKind::number, no_ceiling, 1,
     10000},
    {CGP_LIMIT_CPU_QUOTA_USEC, "cpu_quota_usec", CGP_CONTROLLER_CPU, LimitKind::number, ceiling,
     1000, (uint64_t{1} << 44) - 1},
    {CGP_LIMIT_CPU_PERIOD_USEC, "cpu_period_usec", CGP_CONTROLLER_CPU, LimitKind::number,
     no_ceiling, 1000, 1000000},
    {CGP_LIMIT_PIDS_MAX, "pids_max", CGP_CONTROLLER_PIDS, LimitKind::number, ceiling, 0, 4 * MiB},
    {CGP_LIMIT_HUGETLB_MAX_BYTES, "hugetlb_max_bytes", CGP_CONTROLLER_HUGETLB, LimitKind::size,
     ceiling, 0, largest_limit, LimitQualifier::page_size},
    {CGP_LIMIT_IO_WEIGHT, "io_weight", CGP_CONTROLLER_IO, LimitKind::number, no_ceiling, 1, 10000},
    {CGP_LIMIT_IO_READ_BPS, "io_read_bps", CGP_CONTROLLER_IO, LimitKind::size, ceiling, 2,
     largest_limit, LimitQualifier::disk},
    {CGP_LIMIT_IO_WRITE_BPS, "io_write_bps", CGP_CONTROLLER_IO, LimitKind::size, ceiling, 2,
     largest_limit, LimitQualifier::disk},
    {CGP_LIMIT_IO_READ_IOPS, "io_read_iops", CGP_CONTROLLER_IO, LimitKind::number, ceiling, 2,
     most_iops, LimitQualifier::disk},
    {CGP_LIMIT_IO_WRITE_IOPS, "io_write_iops", CGP_CONTROLLER_IO, LimitKind::number, ceiling, 2,
     most_iops, LimitQualifier::disk},
};

static_assert(
    [] {
        uint32_t key = 0;
        for (const LimitRow &row : limit_table)
            if (row.key != ++key)
                return false;
        return true;
    }(),
    "the rows must be in the order of their keys, with none left out");

// Of a key that is known.
constexpr const LimitRow &limit_row(uint32_t key) {
    return limit_table[key - 1];
}

} // namespace cgp
