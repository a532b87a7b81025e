// The file from which a rollback restores the site's hook.
#pragma once

#include "tool/vnodes.hpp"

#include <optional>
#include <string>
#include <vector>

namespace pbs {

// pbs_cgroups as it was found.
struct Hook {
    bool exists = false;
    bool enabled = false;
    std::vector<std::string> missing_events;
    std::string script;
    std::optional<std::string> config;              // in a backup, only if it was replaced
    std::optional<std::vector<ServerVnode>> vnodes; // absent in backups of release 1.0
};

bool is_ours(const std::string &script);

// What the first install found is the site's own. Only a newer stock script replaces part of it.
void back_up(const std::string &path, const Hook &hook);
void save_backup(const std::string &path, const Hook &hook);
Hook load_backup(const std::string &path);

} // namespace pbs
