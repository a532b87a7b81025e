// The server's vnodes, and undoing what the hook has done to them.
#pragma once

#include "rules/config.hpp"
#include "tool/qmgr.hpp"

#include <map>

namespace pbs {

struct ServerVnode {
    std::string name;
    std::map<std::string, std::string> available; // only the resources that the hook may publish
    std::string mom;
    std::string pcpus;
    std::string comment;
    bool has_jobs = false;
    bool has_accelerator_jobs = false;

    // Its name without [n].
    std::string host() const { return name.substr(0, name.find('[')); }
    // The hook's configuration as it applies to it.
    Config config(const std::string &text) const;
};

std::vector<ServerVnode> read_vnodes(const Qmgr &qmgr);

// Whether a rollback deletes it. `before` is absent if the backup does not have the vnodes.
bool made_by_the_hook(const ServerVnode &vnode,
                      const std::optional<std::vector<ServerVnode>> &before, bool was_enabled);

// `config` is the one that the hook ran with. `was_enabled`: the hook that comes back publishes.
std::vector<std::string> commands_to_restore(const std::optional<std::vector<ServerVnode>> &before,
                                             const std::vector<ServerVnode> &now,
                                             const std::string &config, bool was_enabled);

} // namespace pbs
