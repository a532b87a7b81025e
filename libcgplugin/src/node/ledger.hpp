// Who holds what on this host. Each call is one transaction, and nothing is kept between calls.
#pragma once

#include "group/group.hpp"
#include "node/placement.hpp"
#include "node/state_file.hpp"

namespace cgp {

class Ledger {
public:
    // Without a path it is in memory. `parent` may be null.
    Ledger(const char *path, GroupPtr parent, uint32_t timeout_ms);

    Holder place(const std::string &name, const Request &request, const Site &site, bool dry_run);
    void bind(const std::string &name);
    Holder resize(const std::string &name, const Request &request, const Site &site, bool dry_run);
    void suspend(const std::string &name, bool lend_accelerators);
    Holder resume(const std::string &name, const Site &site, bool dry_run);
    void release(const std::string &name);
    // For the sweep: ends the holder that it saw, and not a successor of the same name.
    void end(const std::string &name, uint64_t placed_usec, bool stuck);

    Holder get(const std::string &name) const;
    // Those that hold something.
    Holders holders() const;
    const Group *parent() const { return parent_.get(); }

private:
    using Change = std::function<void(Holders &)>;

    Holders stored() const;
    Holders load() const;
    // Gives the holder `name` as `change` has left it.
    Holder update(const std::string &name, const Change &change, bool dry_run = false);

    std::unique_ptr<StateFile> file_;
    Holders in_memory_;
    GroupPtr parent_;
    uint32_t timeout_ms_;
};

} // namespace cgp
