// A root, and what its groups share: settings, the lock and the descriptor budget.
#pragma once

#include "core/root.hpp"
#include "sys/lock.hpp"

namespace cgp {

class Context {
public:
    explicit Context(const cgp_context_options &options)
        : settings_(options), root_(settings_),
          lock_(root_.trees().back().path, root_.trees().back().dir->path()) {}

    const Settings &settings() const { return settings_; }
    Root &root() { return root_; }
    const std::vector<Tree> &trees() const { return root_.trees(); }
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

    // A control file at or above the root that every creation reads, through a descriptor that is
    // kept if the budget allows. Empty if there is no such file. The caller holds the lock.
    std::string read_often(const std::string &path);

    // Claims room to keep a descriptor open, if less than 1/`share` of the budget is in use.
    bool keep_descriptor(uint32_t share = 1) {
        if (kept_++ < settings_.descriptor_budget / share)
            return true;
        --kept_;
        return false;
    }
    void release_descriptors(uint32_t count) { kept_ -= count; }

private:
    Settings settings_;
    Root root_;
    Lock lock_;
    std::atomic<uint32_t> kept_ = 0;
    std::map<std::string, Fd> often_read_;
};

using ContextPtr = std::shared_ptr<Context>;

} // namespace cgp
