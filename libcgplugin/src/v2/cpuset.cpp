#include "v2/v2.hpp"

#include <array>

namespace cgp::v2 {
namespace {

constexpr std::array<CpusetFiles, 2> lists{
    {{CGP_LIMIT_CPUS, "cpuset.cpus", "cpuset.cpus.effective"},
     {CGP_LIMIT_MEMS, "cpuset.mems", "cpuset.mems.effective"}}};

void plan_cpuset(const DirPtr &dir, const Limits &limits, Plan &plan) {
    for (const CpusetFiles &files : lists) {
        const Limits::Entry *limit = limits.find(files.key);
        if (limit == nullptr)
            continue;
        // The empty list follows the parent's, but a group in use cannot go back to it.
        if (limit->value == CGP_UNLIMITED &&
            (plan.fresh() || read_ids(*dir, files.own).empty() ||
             (dir->read_field("cgroup.events", "populated") == 0U && !dir->has_children()))) {
            plan.add({files.key, dir, files.own, "\n"});
            continue;
        }
        const IdSet parent = read_ids(*dir, (std::string("../") + files.effective).c_str());
        plan.add({files.key, dir, files.own, ids_within(*limit, parent, *dir).str()});
    }
}

void read_cpuset_limits(const Dir &dir, bool effective, Limits &limits) {
    for (const CpusetFiles &files : lists)
        if (const auto text = dir.try_read(effective ? files.effective : files.own))
            limits.record(files.key, IdSet::parse(*text));
}

} // namespace

const Backend cpuset{plan_cpuset, read_cpuset_limits, nullptr};

} // namespace cgp::v2
