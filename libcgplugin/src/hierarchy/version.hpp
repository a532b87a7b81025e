// All that differs between cgroup v1 and v2. The folders v1/ and v2/ each implement it, and the
// code above this layer names neither a version nor a control file.
#pragma once

#include "base/deadline.hpp"
#include "hierarchy/controller.hpp"
#include "hierarchy/kept_files.hpp"
#include "model/device_policy.hpp"
#include "model/starvation.hpp"

#include <span>

namespace cgp {

// The cgroup.* files about a cgroup's processes.
class Core : public Controller {
public:
    struct State {
        bool populated = false;
        bool frozen = false;
    };

    // The processes with a thread directly in a cgroup. One of another pid namespace reads as 0.
    virtual std::vector<int32_t> pids(const Dir &dir) const = 0;
    // Of the whole subtree. Nothing where the kernel does not say, and a walk must tell.
    virtual std::optional<State> state(const Dir &dir) const = 0;
    // The file whose changes announce those of the state. Null if there is none.
    virtual const char *state_file() const = 0;
    // Returns at once where the kernel does not announce it.
    virtual void await_empty(const Dir &dir, Deadline deadline) const = 0;
    // Has the kernel kill the whole subtree. False if it cannot.
    virtual bool kill(const Dir &dir) const = 0;
    // Where the processes of a cgroup go: there, or into its child `leaf`.
    virtual DirPtr process_directory(DirPtr dir, const std::string &leaf) const = 0;
    // The quickest file for a process of one thread to move itself with, by writing 0.
    virtual const char *single_thread_file() const = 0;
    // Whether a process that is born there is sure to get the CPUs and memory nodes of its cpuset.
    virtual bool applies_cpuset_at_birth(const Dir &dir) const = 0;
    // The CGP_FEATURE_* that no file shows, of those in `wanted`.
    virtual uint32_t kernel_features(uint32_t wanted) const = 0;
    // Names a limit of this very cgroup that no controller reads as a number. Null if it has none.
    virtual const char *other_limit(const Dir &dir) const = 0;

protected:
    ~Core() = default;
};

// The cgroup.* files about a cgroup's children. Sets of controllers are CGP_CONTROLLER_*.
class Subtree {
public:
    // The top of the hierarchy, which lacks most control files and holds the host's processes.
    virtual bool is_top(const Dir &dir) const = 0;
    // Throws unless groups with limits can be made below it.
    virtual void check_domain(const Dir &dir) const = 0;
    // What a hierarchy has at all, what a cgroup can use, and what its children can.
    virtual uint32_t offered(const Mount &mount) const = 0;
    virtual uint32_t available(const Dir &dir) const = 0;
    virtual uint32_t enabled(const Dir &dir, KeptFiles *kept) const = 0;
    // For the children. Returns those that are enabled then; a failure for one in `required` is an
    // error.
    virtual uint32_t enable(const Dir &dir, uint32_t controllers, uint32_t required) const = 0;
    // All or none.
    virtual bool try_enable(const Dir &dir, uint32_t controllers) const = 0;
    virtual void try_disable(const Dir &dir, uint32_t controllers) const = 0;
    // Whether a cgroup whose children use these must hold no process itself.
    virtual bool needs_leaf(uint32_t controllers) const = 0;
    virtual void delegate(const Dir &dir, uint32_t uid, uint32_t gid) const = 0;

protected:
    ~Subtree() = default;
};

// Sizes are in bytes, and cover the subtree.
class Memory : public Controller {
public:
    uint32_t id() const final { return CGP_CONTROLLER_MEMORY; }

    virtual uint64_t limit(const Dir &dir) const = 0;
    virtual uint64_t charged(const Dir &dir) const = 0;
    virtual std::optional<uint64_t> charged_peak(const Dir &dir) const = 0;
    // Nothing if the cgroup lacks the controller.
    virtual std::optional<uint64_t> shmem(const Dir &dir) const = 0;
    // Without that of its children. Nothing where the kernel does not tell them apart.
    virtual std::optional<uint64_t> local_shmem(const Dir &dir) const = 0;
    // What was reclaimed, and then needed again.
    virtual uint64_t refaulted(const Dir &dir) const = 0;
    // Whether there are limits that slow a job down, and do not kill it.
    virtual bool has_memory_high() const = 0;
    // The limit of this very cgroup that its use has come up to: its `bytes` and `throttles`.
    virtual std::optional<Shortage::Limit> limit_reached(const Dir &dir) const = 0;
    // Asks for that much cache to be dropped. `masked` is CGP_FEATURE_* to do without.
    virtual void reclaim(const Dir &dir, uint64_t bytes, uint32_t masked) const = 0;

protected:
    ~Memory() = default;
};

// What the kernel tells of an OOM kill, besides the count.
class OomKiller {
public:
    // Whether a hit of a limit means that an allocation was about to fail. Else any reclaim is one.
    virtual bool counts_oom_events() const = 0;
    // Whether the cgroup's use has come up to a limit at which the kernel may count no hits.
    virtual bool peak_reached_limit(const Dir &dir) const = 0;
    // Whether file cache can explain its hits, while the node itself was short of memory.
    virtual bool global_oom_possible(const Dir &dir) const = 0;
    // Signals before a kill at a limit of this cgroup or above. Empty if there is none.
    virtual Fd open_eventfd(const Dir &dir) const = 0;
    // Whether the kernel can kill a whole cgroup along with its victim.
    virtual bool has_oom_group() const = 0;
    // Whether that is asked of this cgroup, and left to the library.
    virtual bool emulates_oom_group(const Dir &dir) const = 0;

protected:
    ~OomKiller() = default;
};

// The kernel's count of OOM kills, or of refused forks.
class EventCounter {
public:
    struct Count {
        uint64_t events = 0;
        uint64_t repeats = 0; // how many of them may be counted twice
    };

    // In this very cgroup. Nothing if it lacks the controller.
    virtual std::optional<Count> local(const Dir &dir) const = 0;
    // How often its own limit was hit: v2's `oom`, v1's failcnt, or the pids controller's `max`.
    virtual uint64_t limit_hits(const Dir &dir) const = 0;

    // Whether the kernel keeps totals for a subtree, removed children included. The rest is about
    // those. `open` gives a cgroup to ask, if that is needed.
    virtual bool has_totals(const Mount & /*mount*/,
                            const std::function<DirPtr()> & /*open*/) const {
        return false;
    }
    virtual std::optional<Count> total(const Dir & /*dir*/) const { return std::nullopt; }
    virtual std::optional<uint64_t> total_limit_hits(const std::string & /*directory*/,
                                                     KeptFiles * /*kept*/) const {
        return std::nullopt;
    }
    // The file whose changes announce theirs.
    virtual const char *totals_file() const { return nullptr; }

protected:
    ~EventCounter() = default;
};

class Freezer : public Controller {
public:
    uint32_t id() const final { return CGP_CONTROLLER_FREEZER; }

    // Whether this cgroup was told to freeze, and whether all of its processes have.
    virtual bool requested(const Dir &dir) const = 0;
    virtual std::optional<bool> frozen(const Dir &dir) const = 0; // nothing without the file
    // False if a process still runs at the deadline.
    virtual bool freeze(const Dir &dir, Deadline deadline) const = 0;
    // 0 or an errno.
    virtual int thaw(const Dir &dir) const = 0;
    // Lets the frozen processes below `dir` die that were sent SIGKILL. `outside` is not frozen.
    virtual void release_killed(const Dir &dir, const Dir &outside) const = 0;

protected:
    ~Freezer() = default;
};

class Devices : public Controller {
public:
    struct Options {
        int token = -1;      // a BPF token
        bool fresh = false;  // the cgroup is known to have no policy
        uint32_t masked = 0; // CGP_FEATURE_* to do without
        // Runs its argument with the cgroup's processes frozen, and tells it whether they are.
        std::function<void(const std::function<void(bool)> &)> while_frozen;
    };
    enum class Policy {
        none,
        restricts,
        default_allow, // and the kernel does not list the exceptions
        unreadable     // only root may ask
    };

    uint32_t id() const final { return CGP_CONTROLLER_DEVICES; }

    // Replaces the policy that the library set before. It lasts as long as the cgroup.
    virtual void apply(const Dir &dir, const DevicePolicy &policy,
                       const Options &options) const = 0;
    // Of this very cgroup, whoever set it.
    virtual Policy policy(const Dir &dir) const = 0;
    // The exceptions to default-deny, where the kernel lists them.
    virtual std::vector<DeviceRule> allowed(const Dir &dir) const = 0;

protected:
    ~Devices() = default;
};

struct Version {
    const Core &core;
    const Subtree &subtree;
    const Memory &memory;
    const OomKiller &oom_killer;
    const EventCounter &oom_kills;
    const EventCounter &refused_forks;
    const Freezer &freezer;
    const Devices &devices;
    std::span<const Controller *const> controllers;

    // Visits those of the controllers that are among the CGP_CONTROLLER_* in `ids`.
    template <class Visit>
    void each_controller(uint32_t ids, Visit visit) const {
        for (const Controller *controller : controllers)
            if ((controller->id() & ids) != 0)
                visit(*controller);
    }
    void prepare(const Dir &dir, uint32_t ids, bool fresh) const {
        each_controller(ids, [&](const Controller &each) { each.prepare(dir, fresh); });
    }
    void read_limits(uint32_t ids, const LimitReader &read) const {
        each_controller(ids, [&](const Controller &each) { each.read_limits(read); });
    }
};

extern const Version cgroup_v1, cgroup_v2;

inline const Version &version_of(const Mount &mount) {
    return mount.v2 ? cgroup_v2 : cgroup_v1;
}

} // namespace cgp
