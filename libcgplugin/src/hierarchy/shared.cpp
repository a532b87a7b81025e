#include "hierarchy/shared.hpp"

#include "host/system.hpp"

#include <fmt/format.h>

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

std::string hugetlb_file(uint64_t page_size, std::string_view name) {
    const uint64_t unit = page_size >= GiB ? GiB : page_size >= MiB ? MiB : KiB;
    return fmt::format("hugetlb.{}{}B.{}", page_size / unit,
                       unit == GiB   ? 'G'
                       : unit == MiB ? 'M'
                                     : 'K',
                       name);
}

void plan_hugetlb(const DirPtr &dir, Plan &plan, const char *faulted, const char *reserved,
                  const char *unlimited) {
    for (const Limits::Entry &limit : plan.take_entries(CGP_LIMIT_HUGETLB_MAX_BYTES)) {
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

void read_hugetlb_limits(const LimitReader &read, const char *faulted) {
    for (const uint64_t size : hugetlb_sizes())
        read.limit(CGP_LIMIT_HUGETLB_MAX_BYTES, hugetlb_file(size, faulted).c_str(), size);
}

} // namespace cgp
