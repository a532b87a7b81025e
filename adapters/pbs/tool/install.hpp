// Puts our script into the site's pbs_cgroups hook, and takes it out again. The hook itself stays,
// so there is no moment without one, and its configuration and settings carry over.
#pragma once

#include <string>

namespace pbs {

struct InstallOptions {
    std::string config_path; // empty: keep the hook's
    std::string library;     // on the execution hosts; empty: where it is here
    std::string backup_path = "/var/lib/cgplugin/pbs-rollback.json";
    std::string qmgr;
    bool dry_run = false;
    bool force = false; // go on although the check of the server fails
};

void install(const InstallOptions &options);
void roll_back(const InstallOptions &options);

} // namespace pbs
