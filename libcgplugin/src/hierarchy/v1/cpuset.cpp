// The kernel's manual: Documentation/admin-guide/cgroup-v1/cpusets.rst.
#include "hierarchy/v1/hotplug.hpp"
#include "hierarchy/v1/v1.hpp"

#include <array>

namespace cgp::v1 {
namespace {

constexpr std::array<CpusetFiles, 2> lists{
    {{CGP_LIMIT_CPUS, "cpuset.cpus", "cpuset.effective_cpus"},
     {CGP_LIMIT_MEMS, "cpuset.mems", "cpuset.effective_mems"}}};

struct Change {
    std::string path; // from the group that is being limited
    IdSet before;
    IdSet after;
};

// v1 wants each child's list within its parent's at all times, where v2 lets children follow. So a
// child that had all of its parent's list, or would be left with nothing, gets the new one.
std::vector<Change> changes_below(const Dir &dir, const char *file, const IdSet &wanted) {
    std::vector<Change> changes;
    dir.walk([&](const Dir &each, const std::string &path) {
        Change change{path, read_ids(each, file), wanted};
        for (const Change &parent : changes) {
            if (parent.path != parent_of(path))
                continue;
            const IdSet kept = change.before & parent.after;
            change.after = change.before == parent.before || kept.empty() ? parent.after : kept;
        }
        changes.push_back(std::move(change));
    });
    return changes;
}

void plan_list(const DirPtr &dir, const CpusetFiles &files, const Limits::Entry &limit,
               Plan &plan) {
    if (files.key == CGP_LIMIT_CPUS) {
        // A fresh group has just had that done.
        if (!plan.fresh())
            restore_cpus(*dir);
        plan_intended_cpus(dir, limit, plan);
    }
    const IdSet wanted = ids_within(limit, read_ids(*dir->child(".."), files.effective), *dir);
    const std::vector<Change> changes = changes_below(*dir, files.own, wanted);
    const auto add = [&](const Change &change, const IdSet &ids) {
        plan.add({files.key, dir, join(change.path, files.own), ids.str(),
                  "another cpuset claims these exclusively, or a child has just been made"});
    };
    // Widen from the top, then narrow from the bottom.
    for (const Change &change : changes)
        if (changes.size() > 1 && !change.before.includes(change.after))
            add(change, change.before | change.after);
    for (size_t i = changes.size(); i-- > 0;)
        if (changes[i].before != changes[i].after)
            add(changes[i], changes[i].after);
}

class CpusetController final : public Controller {
public:
    uint32_t id() const override { return CGP_CONTROLLER_CPUSET; }

    void prepare(const Dir &dir, bool fresh) const override {
        restore_cpus(fresh ? *dir.child("..") : dir);
        if (fresh)
            record_intended_cpus(dir);
        // A new cpuset is empty, and takes no process until it has both lists.
        for (const CpusetFiles &files : lists)
            if (trim(dir.read(files.own)).empty())
                dir.write(files.own, trim(dir.read(join("..", files.effective).c_str())));
    }

    void plan(const DirPtr &dir, Plan &plan) const override {
        for (const CpusetFiles &files : lists)
            for (const Limits::Entry &limit : plan.take_entries(files.key))
                plan_list(dir, files, limit, plan);
    }

    void read_limits(const LimitReader &read) const override {
        for (const CpusetFiles &files : lists)
            read.list(files.key, read.effective ? files.effective : files.own);
    }
};

const CpusetController controller;

} // namespace

const Controller &cpuset = controller;

} // namespace cgp::v1
