// The configuration file.
#pragma once

#include "base/json.hpp"
#include "mcfloat/policy.hpp"

namespace mcfloat {

constexpr const char *default_config_file = "/etc/cgplugin/mcfloat.json";

enum class Scheduler : uint8_t { slurm, openpbs, torque };

struct Config {
    Scheduler scheduler = Scheduler::slurm;
    std::vector<std::string> multicore_queues;
    std::vector<std::string> single_core_queues; // Slurm
    std::string resource = "mcfloat";            // OpenPBS
    std::string multicore_label = "mc";          // OpenPBS, Torque
    std::string single_core_label = "sc";
    std::vector<std::string> candidates; // sorted, each once
    bool allow_missing_candidates = false;
    Policy policy;
    std::string state_file = "/var/lib/mcfloat/state.json";
    std::string command_directory; // empty: PATH
    int64_t command_timeout_seconds = 60;
};

Config read_config(const cgp::json::Value &root);

// Only the policy, for a site that simulates before it has set anything up.
Policy read_policy(const cgp::json::Value &root);

} // namespace mcfloat
