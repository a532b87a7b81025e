// What the controllers of v1 and v2 have in common, but for the names of their files.
#pragma once

#include "hierarchy/version.hpp"

namespace cgp {

struct CpusetFiles {
    uint32_t key;
    const char *own;
    const char *effective;
};
// The ids that a list limit asks for; refused unless all are among the parent's.
IdSet ids_within(const Limits::Entry &limit, const IdSet &parent, const Dir &dir);
IdSet read_ids(const Dir &dir, const char *file);

// "hugetlb.2MB.max" for 2 MiB and "max".
std::string hugetlb_file(uint64_t page_size, std::string_view name);
// `reserved` refuses a mapping that `faulted` alone would end with SIGBUS later.
void plan_hugetlb(const DirPtr &dir, Plan &plan, const char *faulted, const char *reserved,
                  const char *unlimited);
void read_hugetlb_limits(const LimitReader &read, const char *faulted);

// BFQ's range ends at 1000.
std::string bfq_weight(uint64_t weight);
// Such a weight asks nothing of the disks.
constexpr bool is_default_weight(uint64_t weight) {
    return weight == CGP_UNLIMITED || weight == default_weight;
}
inline constexpr const char *bfq_advice =
    "leave the weight out, or select BFQ (echo bfq >/sys/block/DISK/queue/scheduler)";
inline constexpr const char *whole_disk_advice = "name a whole disk that exists, not a partition";

// The pids controller is the same on both.
extern const Controller &pids_controller;
extern const EventCounter &pids_events;

} // namespace cgp
