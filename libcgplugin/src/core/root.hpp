// Finds, and where asked makes, the cgroup that a context works below: one in each mounted tree.
#pragma once

#include "model/mounts.hpp"
#include "sys/deadline.hpp"
#include "sys/dir.hpp"

#include <map>

namespace cgp {

// cgp_context_options, checked and with the defaults filled in.
struct Settings {
    explicit Settings(const cgp_context_options &options);
    bool has(uint32_t flag) const { return (flags & flag) != 0; }

    uint32_t root, flags, wanted, required, masked, timeout_ms, descriptor_budget;
    std::string path, unit, slice, leaf, mount_point;
};

struct Tree {
    Mount mount;
    uint32_t controllers = 0; // those that we use here
    std::string path;         // of the root, as in /proc/PID/cgroup
    DirPtr dir;
    bool v2() const { return mount.v2; }
};

class Root {
public:
    explicit Root(const Settings &settings);
    ~Root();
    Root(const Root &) = delete;
    Root &operator=(const Root &) = delete;

    uint32_t hierarchy() const { return hierarchy_; }
    // The v1 trees, then the v2 tree.
    const std::vector<Tree> &trees() const { return trees_; }
    uint32_t controllers() const;
    // Why a controller is not in use, and what to do.
    Error lack_of(uint32_t controller) const;
    // Notes what to disable again, for CGP_CONTEXT_TEMPORARY.
    void note_enabled(uint32_t controllers) { enabled_ |= controllers; }

private:
    void locate(const std::vector<Mount> &mounts);
    bool try_own_cgroup(const std::vector<Mount> &mounts);
    void open_unit(const std::vector<Mount> &mounts, const std::string &unit);
    // An empty `path` means the caller's own cgroup.
    void open_trees(const std::vector<Mount> &mounts, const std::string &path, bool create);
    Tree open_tree(const std::vector<Mount> &mounts, const Mount &kind, std::string path,
                   bool create);
    DirPtr make_path(const Mount &mount, std::string_view relative, bool create);
    void vacate(const Tree &tree, bool all_are_ours);
    void undo() noexcept;

    const Settings &settings_;
    uint32_t wanted_;
    uint32_t hierarchy_ = 0;
    std::vector<Tree> trees_;
    std::map<uint32_t, Error> lacking_;

    int32_t owner_;
    std::vector<std::string> made_; // directories, parents first
    bool moved_caller_ = false;
    uint32_t enabled_ = 0;
};

} // namespace cgp
