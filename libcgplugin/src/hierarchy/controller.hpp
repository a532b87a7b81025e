// One controller of one cgroup version: how its limits are written and read, and its statistics.
#pragma once

#include "base/recent.hpp"
#include "base/text.hpp"
#include "hierarchy/plan.hpp"
#include "model/mounts.hpp"
#include "model/stats.hpp"

namespace cgp {

// By the name of the question.
using HostFacts = Recent<std::string_view, bool>;

// A cgroup's control files during one sample.
class Source {
public:
    // Empty if there is no such file. The text lasts until the next read.
    virtual std::string_view read(const char *file) = 0;
    virtual const Dir &dir() = 0;
    virtual const Mount &mount() const = 0;
    virtual bool may_use(uint32_t feature) const = 0;
    virtual HostFacts &host_facts() = 0;
    std::optional<uint64_t> number(const char *file) { return parse_number(read(file)); }

protected:
    ~Source() = default;
};

// One cgroup, while its limits are read. A controller may pass over those that are not wanted.
// It records nothing for a cgroup that has been removed.
struct LimitReader {
    const Dir &dir;
    Limits &limits;
    LimitKeys wanted = all_limit_keys;
    bool effective = false; // for a list, which the kernel gives both ways

    bool wants(uint32_t key) const { return wanted[key]; }
    // For a file that may say "unlimited", one with a plain number, and one with a list.
    void limit(uint32_t key, const char *file, uint64_t qualifier = 0) const {
        if (wants(key))
            limits.record(key, dir.read_limit(file), qualifier);
    }
    void number(uint32_t key, const char *file) const {
        if (wants(key))
            limits.record(key, dir.read_number(file));
    }
    void list(uint32_t key, const char *file) const {
        if (const auto text = wants(key) ? dir.try_read(file) : std::nullopt)
            limits.record(key, IdSet::parse(*text));
    }
};

// A controller overrides what it has.
class Controller {
public:
    // CGP_CONTROLLER_*.
    virtual uint32_t id() const = 0;
    // Sets a cgroup up before processes or children come. `fresh` says that it has just been made.
    virtual void prepare(const Dir & /*dir*/, bool /*fresh*/) const {}
    // Takes its limits from the plan, and adds the writes for them. A limit that it leaves there is
    // refused as unsupported.
    virtual void plan(const DirPtr & /*dir*/, Plan & /*plan*/) const {}
    virtual void read_limits(const LimitReader & /*read*/) const {}
    virtual void sample(Source & /*source*/, Sample & /*sample*/) const {}
    // The CGP_FEATURE_* that this cgroup's files show.
    virtual uint32_t features(const Dir & /*dir*/) const { return 0; }

protected:
    ~Controller() = default;
};

inline uint32_t feature_if(bool present, uint32_t feature) {
    return present ? feature : 0;
}

} // namespace cgp
