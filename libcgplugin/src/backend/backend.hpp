// What the core asks of a controller on either cgroup version.
#pragma once

#include "backend/plan.hpp"
#include "model/stats.hpp"
#include "model/text.hpp"

namespace cgp {

// A group's control files during one sample.
class Source {
public:
    // Empty if there is no such file. The text lasts until the next read.
    virtual std::string_view read(const char *file) = 0;
    virtual const Dir &dir() = 0;
    virtual bool may_use(uint32_t feature) const = 0;
    std::optional<uint64_t> number(const char *file) { return parse_number(read(file)); }

protected:
    ~Source() = default;
};

// Each is null where the controller has nothing of the kind.
struct Backend {
    void (*plan)(const DirPtr &dir, const Limits &limits, Plan &plan);
    void (*read_limits)(const Dir &dir, bool effective, Limits &limits);
    void (*sample)(Source &source, uint32_t what, Sample &sample);
};

// What differs between the versions only in names.
struct CpusetFiles {
    uint32_t key;
    const char *own;
    const char *effective;
};
// The ids that a list limit asks for; refused unless all are among the parent's.
IdSet ids_within(const Limits::Entry &limit, const IdSet &parent, const Dir &dir);
IdSet read_ids(const Dir &dir, const char *file);
// `reserved` refuses a mapping that `faulted` alone would end with SIGBUS later.
void plan_hugetlb(const DirPtr &dir, const Limits &limits, Plan &plan, const char *faulted,
                  const char *reserved, const char *unlimited);
void read_hugetlb_limits(const Dir &dir, const char *faulted, Limits &limits);
// BFQ's range ends at 1000.
std::string bfq_weight(uint64_t weight);

// The pids controller is the same on both.
extern const Backend pids_backend;

inline constexpr const char *whole_disk_advice = "name a whole disk that exists, not a partition";

} // namespace cgp
