// A handle on one group: its directory in each tree. What can be done with it is in lifecycle.hpp,
// members.hpp, limiting.hpp, accounting.hpp and signals.hpp.
#pragma once

#include "core/context.hpp"
#include "model/peaks.hpp"

namespace cgp {

class Group;
using GroupPtr = std::shared_ptr<Group>;

class Group {
public:
    struct Part {
        const Tree *tree;
        uint64_t inode; // tells the group from a later one of the same name
        DirPtr kept;    // null past the descriptor budget
        bool v2() const { return tree->v2(); }
    };

    // What a handle remembers between samples, guarded by `mutex`.
    struct Cache {
        struct File {
            const Part *part;
            std::string name;
            Fd fd;
        };
        std::mutex mutex;
        Peaks peaks;
        std::vector<File> files;
    };

    // The limit hits at this group and its ancestors, good while the topmost one's total is
    // `stamp`.
    struct Lineage {
        std::optional<uint64_t> stamp;
        std::vector<uint64_t> counts;
    };

    // Use these, not the constructor. `name` is a clean path from the root; `find` may give
    // nullptr.
    static GroupPtr find(const ContextPtr &context, std::string name, uint32_t controllers);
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

    const std::vector<Part> &parts() const { return parts_; }
    // Null if the controller is not in use, or the group is not in its tree.
    const Part *part(uint32_t controller) const;
    // The same, but throws the reason.
    const Part &need(uint32_t controller) const;
    // The part that carries notes on the group as a whole.
    const Part &main_part() const;
    std::string cgroup_path(const Tree &tree) const;

    // Null once the group has been removed and no descriptor was kept; `dir` throws instead.
    DirPtr try_dir(const Part &part) const;
    DirPtr dir(const Part &part) const;
    // Whether its name in that tree still leads to it, and not to a successor.
    bool owns_name(const Part &part) const;
    // Whether it is still there in any tree.
    bool exists() const;
    void check_exists() const;
    Error gone() const;

    GroupPtr parent() const;
    // Null if there is none at this path; `open` throws instead.
    GroupPtr find_child(std::string_view path) const;
    GroupPtr open(std::string_view path) const;
    std::vector<std::string> children() const;

    Cache cache;
    std::array<Lineage, 2> lineages; // by Counter; guarded by the root's lock
    // Controllers known to be enabled for it, and for its children.
    std::atomic<uint32_t> available = 0;
    std::atomic<uint32_t> enabled = 0;
    // Counts processes put in through this handle, which a watch might never see there.
    std::atomic<uint32_t> arrivals = 0;

private:
    ContextPtr context_;
    std::string name_;
    uint32_t controllers_;
    std::vector<Part> parts_;
};

} // namespace cgp
