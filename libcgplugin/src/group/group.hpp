// A handle on one group: its cgroup in each hierarchy. Each of the other files of this folder does
// one thing with it.
#pragma once

#include "model/peaks.hpp"
#include "root/context.hpp"

namespace cgp {

class Group;
using GroupPtr = std::shared_ptr<Group>;

class Group {
public:
    struct Cgroup {
        const Hierarchy *hierarchy;
        uint64_t inode; // tells the group from a later one of the same name
        DirPtr kept;    // null past the descriptor budget
        const Version &version() const { return hierarchy->version(); }
    };

    // What a handle remembers between samples, guarded by `mutex`.
    struct Cache {
        struct File {
            const Cgroup *cgroup;
            std::string name;
            Fd fd;
        };
        std::mutex mutex;
        Peaks peaks;
        std::vector<File> files;
    };

    // How often the limits of this group and its ancestors have been hit, nearest first. It holds
    // while the topmost ancestor's total is `total`.
    struct LimitHits {
        std::optional<uint64_t> total;
        std::vector<uint64_t> counts;
    };

    // What the ancestors allow. A read-only context shares it among the handles that descend from
    // one, so that a look at every job reads their ancestors once. The key has the hierarchy, the
    // parent and LimitKeys.
    using Inherited = Recent<std::tuple<const Hierarchy *, std::string, uint64_t>, Limits>;

    // Use these, not the constructor. `name` is a clean path from the root; `find` may give
    // nullptr. `opened` has those of its cgroups that the caller has open already.
    using Opened = std::vector<std::pair<const Hierarchy *, DirPtr>>;
    static GroupPtr find(const ContextPtr &context, std::string name, uint32_t controllers,
                         const Opened &opened = {});
    static GroupPtr root(const ContextPtr &context);
    Group(ContextPtr context, std::string name, uint32_t controllers);
    ~Group();
    Group(const Group &) = delete;
    Group &operator=(const Group &) = delete;

    Context &context() const { return *context_; }
    const ContextPtr &shared_context() const { return context_; }
    const std::string &name() const { return name_; }
    bool is_root() const { return name_.empty(); }
    uint32_t controllers() const { return controllers_; }
    // Refuses the root, and a read-only context.
    void check_may_be(const char *participle) const;

    const std::vector<Cgroup> &cgroups() const { return cgroups_; }
    // Null if the controller is not in use, or the group is not in its hierarchy.
    const Cgroup *cgroup(uint32_t controller) const;
    // The same, but throws the reason.
    const Cgroup &need(uint32_t controller) const;
    // The one whose extended attributes are about the group as a whole.
    const Cgroup &main_cgroup() const;
    // As in /proc/PID/cgroup.
    std::string path(const Cgroup &cgroup) const;

    // Null once the group has been removed and no descriptor was kept; `dir` throws instead.
    DirPtr try_dir(const Cgroup &cgroup) const;
    DirPtr dir(const Cgroup &cgroup) const;
    static uint64_t inode(const Cgroup &cgroup) {
        return cgroup.kept ? cgroup.kept->inode() : cgroup.inode;
    }
    // Whether its name in that hierarchy still leads to it, and not to a successor.
    bool owns_name(const Cgroup &cgroup) const;
    // Whether it is still there in any hierarchy.
    bool exists() const;
    void check_exists() const;
    Error gone() const;

    GroupPtr parent() const;
    // Visits the cgroups above one of its own, nearest first, up to the mount and so past the root.
    void
    each_ancestor(const Cgroup &cgroup,
                  const std::function<void(const Dir &, const std::string &path)> &visit) const;
    // Null if there is none at this path; `open` throws instead.
    GroupPtr find_child(std::string_view path) const;
    GroupPtr open(std::string_view path) const;
    std::vector<std::string> children() const;

    Cache cache;
    std::atomic<uint64_t> next_revival_usec = 0; // when to look for the sampler of GPUs again
    std::shared_ptr<Inherited> inherited;        // may be null
    mutable std::atomic<bool> has_read_limits = false;
    std::array<LimitHits, 2> limit_hits; // by Counter; guarded by the root's lock
    // Controllers known to be enabled for it, and for its children.
    std::atomic<uint32_t> available = 0;
    std::atomic<uint32_t> enabled = 0;
    // Counts processes put in through this handle, which a watch might never see there.
    std::atomic<uint32_t> arrivals = 0;

private:
    ContextPtr context_;
    std::string name_;
    uint32_t controllers_;
    std::vector<Cgroup> cgroups_;
};

} // namespace cgp
