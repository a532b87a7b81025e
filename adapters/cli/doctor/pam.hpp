// Whether an ssh login that pam_slurm_adopt puts into a job stays there.
#pragma once

#include "doctor/finding.hpp"

namespace cli::doctor {

struct PamRule {
    std::string type;   // "account", "session", ...
    std::string module; // "pam_systemd.so", without its directory
    std::vector<std::string> arguments;
    std::string place; // FILE:LINE
};

// The rules of one service, with what it includes.
std::vector<PamRule> read_pam_stack(const std::string &directory, const std::string &service);
Finding judge_pam(const std::vector<PamRule> &stack, bool refuses_our_name);

} // namespace cli::doctor
