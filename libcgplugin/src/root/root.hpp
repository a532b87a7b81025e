// Finds, and where asked makes, the cgroup that a context works below: one in each hierarchy.
#pragma once

#include "hierarchy/version.hpp"
#include "root/settings.hpp"
#include "systemd/systemd.hpp"

#include <map>

namespace cgp {

// A mounted hierarchy, and the root's cgroup in it.
struct Hierarchy {
    Mount mount;
    uint32_t controllers = 0; // those that we use here
    std::string path;         // of the root, as in /proc/PID/cgroup
    DirPtr dir;
    const Version &version() const { return version_of(mount); }
};

class Root {
public:
    explicit Root(const Settings &settings);
    ~Root();
    Root(const Root &) = delete;
    Root &operator=(const Root &) = delete;

    // CGP_HIERARCHY_*.
    uint32_t host_hierarchy() const { return host_hierarchy_; }
    // The unified one is the last.
    const std::vector<Hierarchy> &hierarchies() const { return hierarchies_; }
    // Null unless it is in use.
    const Hierarchy *unified() const;
    uint32_t controllers() const;
    // Why a controller is not in use, and what to do.
    Error lack_of(uint32_t controller) const;
    // Records what to disable again, for CGP_CONTEXT_TEMPORARY.
    void record_enabled(uint32_t controllers) { enabled_ |= controllers; }

private:
    void locate(const std::vector<Mount> &mounts);
    void open_own_cgroup(const std::vector<Mount> &mounts);
    // These four are in unit.cpp.
    void open_automatic(const std::vector<Mount> &mounts);
    void open_unit(const std::vector<Mount> &mounts, systemd::Request request);
    void open_active_unit(const std::vector<Mount> &mounts, const systemd::Request &request,
                          Deadline deadline);
    void join_scope(const Hierarchy &tracking, const systemd::Request &request);
    // True if the root needs that.
    bool hold_controllers_if_needed(const std::vector<Mount> &mounts) const;

    enum class Make { nothing, path, unit_path };
    // An empty `path` means the caller's own cgroup.
    void open_hierarchies(const std::vector<Mount> &mounts, const std::string &path, Make make);
    Hierarchy open_hierarchy(const std::vector<Mount> &mounts, const Mount &kind, std::string path,
                             Make make);
    DirPtr make_path(const Mount &mount, std::string_view relative, Make make);
    void choose_controllers(Hierarchy &hierarchy);
    void enable_above(const Hierarchy &hierarchy) const;
    // Moves the root's processes to its leaf, where the kernel allows none beside groups.
    void vacate(const Hierarchy &hierarchy, bool all_are_ours);
    void undo_in_unified(const Hierarchy &hierarchy) const;
    void undo(bool all) noexcept;

    const Settings &settings_;
    uint32_t wanted_;
    uint32_t host_hierarchy_ = 0;
    std::vector<Hierarchy> hierarchies_;
    std::map<uint32_t, Error> lacking_;

    int32_t owner_;
    std::vector<std::string> made_; // directories, parents first
    bool moved_caller_ = false;
    uint32_t enabled_ = 0;
};

} // namespace cgp
