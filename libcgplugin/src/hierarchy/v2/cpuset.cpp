#include "hierarchy/v2/v2.hpp"

#include <algorithm>

namespace cgp::v2 {
namespace {

constexpr std::array<CpusetFiles, 2> lists{
    {{CGP_LIMIT_CPUS, "cpuset.cpus", "cpuset.cpus.effective"},
     {CGP_LIMIT_MEMS, "cpuset.mems", "cpuset.mems.effective"}}};

// The empty list follows the parent's, but the kernel refuses to empty that of a cgroup in use.
bool takes_empty_list(const Dir &dir, const CpusetFiles &files) {
    if (read_ids(dir, files.own).empty())
        return true;
    const auto state = core.state(dir);
    return state && !state->populated && !dir.has_children();
}

// Before Linux 5.17 a list must include those of the children. One that would be left with nothing
// gets all of `allowed`, as on later kernels.
void narrow_descendants(const Dir &top, const CpusetFiles &files, const IdSet &allowed) {
    std::vector<std::pair<std::string, IdSet>> narrowed;
    top.walk([&](const Dir &dir, const std::string &path) {
        const IdSet before = read_ids(dir, files.own);
        if (path.empty() || allowed.includes(before))
            return;
        IdSet within_parent = allowed;
        for (const auto &[above, ids] : narrowed)
            if (within(path, above))
                within_parent = ids;
        const IdSet kept = before & within_parent;
        narrowed.emplace_back(path, kept.empty() ? within_parent : kept);
    });
    // Children first. A failure shows when the write above them is refused again.
    for (size_t i = narrowed.size(); i-- > 0;)
        top.try_write(join(narrowed[i].first, files.own).c_str(), narrowed[i].second.str());
}

class CpusetController final : public Controller {
public:
    uint32_t id() const override { return CGP_CONTROLLER_CPUSET; }

    void plan(const DirPtr &dir, Plan &plan) const override {
        for (const CpusetFiles &files : lists) {
            for (const Limits::Entry &limit : plan.take_entries(files.key)) {
                const bool empty =
                    limit.value == CGP_UNLIMITED && (plan.fresh() || takes_empty_list(*dir, files));
                const IdSet ids =
                    empty ? IdSet()
                          : ids_within(limit, IdSet::parse(plan.read_parent(*dir, files.effective)),
                                       *dir);
                plan.add({.key = files.key,
                          .dir = dir,
                          .file = files.own,
                          .value = empty ? "\n" : ids.str(),
                          .if_busy = [dir, &files, ids] { narrow_descendants(*dir, files, ids); }});
            }
        }
    }

    void read_limits(const LimitReader &read) const override {
        for (const CpusetFiles &files : lists)
            read.list(files.key, read.effective ? files.effective : files.own);
    }
};

const CpusetController controller;

} // namespace

const Controller &cpuset = controller;

bool has_narrower_cpuset(const Dir &dir) {
    return std::any_of(lists.begin(), lists.end(), [&](const CpusetFiles &files) {
        const IdSet own = read_ids(dir, files.effective);
        return !own.empty() && !own.includes(read_ids(dir, join("..", files.effective).c_str()));
    });
}

} // namespace cgp::v2
