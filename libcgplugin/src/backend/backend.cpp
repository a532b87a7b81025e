#include "backend/backend.hpp"

#include "sys/host.hpp"

#include <fmt/core.h>

namespace cgp {

IdSet ids_within(const Limits::Entry &limit, const IdSet &parent, const Dir &dir) {
    if (limit.value == CGP_UNLIMITED)
        return parent;
    IdSet ids = IdSet::parse(limit.list);
    // v2 would take the list, and then give the group all of its parent's.
    if (!parent.includes(ids))
        throw Error(CGP_E_INVALID,
                    fmt::format("{} {} asks for {}, which the parent group does not have",
                                limit_name(limit.key), quote(limit.list), (ids - parent).str()),
                    {fmt::format("choose from {}", parent.str()), dir.path(), limit.list});
    return ids;
}

IdSet read_ids(const Dir &dir, const char *file) {
    return IdSet::parse(dir.try_read(file).value_or(""));
}

void plan_hugetlb(const DirPtr &dir, const Limits &limits, Plan &plan, const char *faulted,
                  const char *reserved, const char *unlimited) {
    for (const Limits::Entry &limit : limits.entries()) {
        if (limit.key != CGP_LIMIT_HUGETLB_MAX_BYTES)
            continue;
        for (const char *name : {faulted, reserved}) {
            const std::string file = hugetlb_file(limit.qualifier, name);
            if (name == faulted || dir->has(file.c_str()))
                plan.add({limit.key, dir, file, limit_text(limit.value, unlimited),
                          "the group holds more huge pages already: free some first"});
        }
    }
}

std::string bfq_weight(uint64_t weight) {
    return std::to_string(weight == CGP_UNLIMITED ? default_weight
                                                  : std::min<uint64_t>(weight, 1000));
}

void read_hugetlb_limits(const Dir &dir, const char *faulted, Limits &limits) {
    for (const uint64_t size : hugetlb_sizes())
        limits.record(CGP_LIMIT_HUGETLB_MAX_BYTES,
                      dir.read_limit(hugetlb_file(size, faulted).c_str()), size);
}

const Backend pids_backend{[](const DirPtr &dir, const Limits &limits, Plan &plan) {
                               plan.add(limits, CGP_LIMIT_PIDS_MAX, dir, "pids.max", "max");
                           },
                           [](const Dir &dir, bool, Limits &limits) {
                               limits.record(CGP_LIMIT_PIDS_MAX, dir.read_limit("pids.max"));
                           },
                           [](Source &source, uint32_t what, Sample &sample) {
                               if ((what & CGP_SAMPLE_PIDS) == 0)
                                   return;
                               sample.set(CGP_STAT_PIDS, source.number("pids.current"));
                               if (source.may_use(CGP_FEATURE_PIDS_PEAK))
                                   sample.set(CGP_STAT_PIDS_PEAK, source.number("pids.peak"));
                           }};

} // namespace cgp
