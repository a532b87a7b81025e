#include "node/sweep.hpp"

#include "base/clock.hpp"
#include "group/create.hpp"
#include "group/destroy.hpp"
#include "group/members.hpp"
#include "hierarchy/xattr.hpp"
#include "node/ledger_groups.hpp"

#include <algorithm>
#include <fnmatch.h>
#include <sys/stat.h>

namespace cgp {
namespace {

constexpr uint32_t least_wait_ms = 250;
// File times come from a coarse clock, which lags.
constexpr uint64_t file_time_margin_usec = 1000000;

uint64_t started_by_file_time(const Group &group) {
    uint64_t modified = 0;
    for (const Group::Cgroup &cgroup : group.cgroups()) {
        struct stat status {};
        if (const DirPtr dir = group.try_dir(cgroup); dir && ::fstat(dir->fd(), &status) == 0)
            modified = std::max(modified, microseconds(status.st_mtim));
    }
    const uint64_t age = minus(clock_usec(CLOCK_REALTIME), modified);
    return minus(boot_clock_usec(), age) + file_time_margin_usec;
}

class Sweeper {
public:
    Sweeper(Group &parent, const SweepOptions &options)
        : parent_(parent), options_(options),
          holders_(options.ledger != nullptr ? options.ledger->holders() : Holders()) {}

    std::vector<Swept> run() {
        const Deadline deadline = parent_.context().deadline(options_.timeout_ms);
        std::vector<Swept> results;
        // Briefly first, so that all are dying while we wait for one that is stuck.
        for (const std::string &name : suspects())
            results.push_back(visit(name, least_wait_ms));
        for (Swept &swept : results)
            if (swept.result == CGP_SWEPT_STUCK && !deadline.passed())
                swept =
                    visit(swept.name, std::max<uint32_t>(deadline.remaining_ms(), least_wait_ms));
        for (Swept &swept : results)
            tell_ledger(swept);
        return results;
    }

private:
    std::set<std::string> suspects() const {
        const std::vector<std::string> groups = job_groups(parent_);
        std::set<std::string> names(groups.begin(), groups.end());
        for (const auto &[name, holder] : holders_)
            names.insert(name);
        std::erase_if(names, [&](const std::string &name) {
            return options_.live.contains(name) ||
                   ::fnmatch(options_.pattern.c_str(), name.c_str(), 0) != 0;
        });
        return names;
    }

    uint64_t started(const Group &group) const {
        const std::string text = find_xattr(group, started_xattr).value_or("");
        if (const auto recorded = parse_number(text.substr(0, text.find(' '))))
            return *recorded;
        const uint64_t estimate = started_by_file_time(group);
        // The time starts anew whenever the inode is evicted, which would keep it young for ever.
        if (const DirPtr dir = group.try_dir(group.main_cgroup()); dir && !options_.dry_run)
            write_xattr_numbers(*dir, started_xattr, {estimate});
        return estimate;
    }

    // The age and the killing go by one handle, which never reaches a successor of the same name.
    Swept visit(const std::string &name, uint32_t timeout_ms) {
        try {
            const GroupPtr group = parent_.find_child(name);
            const uint64_t placed = holders_.contains(name) ? holders_.at(name).placed_usec : 0;
            if (std::max(placed, group ? started(*group) : 0) >= options_.cutoff_usec)
                return {name, CGP_SWEPT_YOUNG};
            if (!group || options_.dry_run)
                return {name, CGP_SWEPT_REMOVED};
            return remove(name, *group, timeout_ms);
        } catch (const Error &error) {
            if (error.gone())
                return {name, CGP_SWEPT_REMOVED};
            return {name, CGP_SWEPT_FAILED, error.what()};
        }
    }

    Swept remove(const std::string &name, Group &group, uint32_t timeout_ms) {
        const Outcome outcome = destroy(group, {.timeout_ms = timeout_ms});
        if (!outcome.failure ||
            (outcome.locked_out && remove_when_unlocked(group, *outcome.failure)))
            return {name, CGP_SWEPT_REMOVED};
        return {name, CGP_SWEPT_STUCK, outcome.failure->what()};
    }

    // The root's lock is taken by one that starts a job. That deserves the full timeout, but not
    // once more for each orphan after it has run out.
    bool remove_when_unlocked(const Group &group, const Error &locked_out) {
        if (std::exchange(lock_timed_out_, true))
            throw Error(locked_out);
        const auto held = parent_.context().locked();
        lock_timed_out_ = false;
        return remove_directories(group);
    }

    void tell_ledger(Swept &swept) const {
        const bool stuck = swept.result == CGP_SWEPT_STUCK;
        if (options_.dry_run || !holders_.contains(swept.name) ||
            (swept.result != CGP_SWEPT_REMOVED && !stuck))
            return;
        try {
            options_.ledger->end(swept.name, holders_.at(swept.name).placed_usec, stuck);
        } catch (const Error &error) {
            if (!stuck)
                swept = {swept.name, CGP_SWEPT_FAILED, error.what()};
        }
    }

    Group &parent_;
    const SweepOptions &options_;
    Holders holders_;
    bool lock_timed_out_ = false;
};

std::string path_of(const Group &group) {
    return group.path(group.main_cgroup());
}

// Its children are the system's services and other programs' groups, none of which is in the list.
void refuse_top(const Group &parent) {
    for (const Group::Cgroup &cgroup : parent.cgroups())
        if (const DirPtr dir = parent.dir(cgroup); cgroup.version().subtree.is_top(*dir))
            throw Error(CGP_E_INVALID, "the top of a hierarchy cannot be swept",
                        {.advice = "name a root that holds nothing but jobs", .path = dir->path()});
}

} // namespace

std::vector<Swept> sweep(Group &parent, const SweepOptions &options) {
    refuse_top(parent);
    if (!options.dry_run)
        parent.context().check_writable();
    // Every holder would look as if its group had gone.
    if (const Group *other = options.ledger != nullptr ? options.ledger->parent() : nullptr;
        other != nullptr && path_of(*other) != path_of(parent))
        throw invalid("the ledger's parent", path_of(*other), "is not the group to sweep",
                      "sweep that group, or leave the ledger out");
    return Sweeper(parent, options).run();
}

} // namespace cgp
