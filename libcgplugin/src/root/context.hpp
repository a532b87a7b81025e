// A root, and what its groups share: settings, the lock and the descriptor budget.
#pragma once

#include "base/lock.hpp"
#include "probe/probe.hpp"
#include "root/own_cgroup.hpp"
#include "root/root.hpp"

namespace cgp {

class Context {
public:
    explicit Context(const cgp_context_options &options)
        : settings_(options), probe_(settings_.has(CGP_CONTEXT_READ_ONLY), may_leave_process),
          root_(settings_),
          lock_(root_.hierarchies().back().path, root_.hierarchies().back().dir->path()) {}

    const Settings &settings() const { return settings_; }
    Root &root() { return root_; }
    Probe &probe() { return probe_; }
    const std::vector<Hierarchy> &hierarchies() const { return root_.hierarchies(); }
    bool may_use(uint32_t feature) const { return (settings_.masked & feature) == 0; }
    Deadline deadline(uint32_t timeout_ms = 0) const {
        return Deadline(timeout_ms != 0 ? timeout_ms : settings_.timeout_ms);
    }

    void check_writable() const {
        if (settings_.has(CGP_CONTEXT_READ_ONLY))
            throw Error(CGP_E_INVALID, "the context is read-only",
                        "open one without CGP_CONTEXT_READ_ONLY");
    }
    Lock &lock() { return lock_; }
    [[nodiscard]] Lock::Held locked() { return {lock_, deadline()}; }

    DescriptorBudget &budget() { return budget_; }
    HostFacts &host_facts() { return host_facts_; }
    // The caller holds the lock.
    KeptFiles &kept_files() { return kept_files_; }

private:
    Settings settings_;
    Probe probe_; // outlasts the root, whose removal may leave it without a user
    Root root_;
    Lock lock_;
    DescriptorBudget budget_{settings_.descriptor_budget};
    KeptFiles kept_files_{budget_};
    HostFacts host_facts_;
};

using ContextPtr = std::shared_ptr<Context>;

} // namespace cgp
