#include "v1/v1.hpp"

#include "model/names.hpp"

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

void plan_cpuset(const DirPtr &dir, const Limits &limits, Plan &plan) {
    for (const CpusetFiles &files : lists) {
        const Limits::Entry *limit = limits.find(files.key);
        if (limit == nullptr)
            continue;
        const IdSet wanted = ids_within(*limit, read_ids(*dir->child(".."), files.effective), *dir);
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
}

void read_cpuset_limits(const Dir &dir, bool effective, Limits &limits) {
    for (const CpusetFiles &files : lists)
        limits.record(files.key, read_ids(dir, effective ? files.effective : files.own));
}

} // namespace

const Backend cpuset{plan_cpuset, read_cpuset_limits, nullptr};

void inherit_cpuset(const Dir &dir) {
    // A new cpuset is empty, and takes no process until it has both.
    for (const CpusetFiles &files : lists)
        if (trim(dir.read(files.own)).empty())
            dir.write(files.own, trim(dir.read(join("..", files.effective).c_str())));
}

} // namespace cgp::v1
