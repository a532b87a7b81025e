// Whether ssh logins get into jobs, by pam_cgplugin or pam_slurm_adopt, and stay there.
#pragma once

#include "doctor/finding.hpp"

namespace cli::doctor {

struct PamRule {
    std::string type;    // "account", "session", ...
    std::string control; // "required", "[success=1 default=ignore]", ...
    std::string module;  // "pam_systemd.so", without its directory
    std::vector<std::string> arguments;
    std::string place; // FILE:LINE
};

struct PamHost {
    bool adoption_refuses_our_name = false;
    bool has_user_managers = false; // systemd may start user@.service
    bool logind_removes_ipc = false;
};

// The rules of one service, with what it includes.
std::vector<PamRule> read_pam_stack(const std::string &directory, const std::string &service);
Finding judge_pam(const std::vector<PamRule> &stack, const PamHost &host);

} // namespace cli::doctor
