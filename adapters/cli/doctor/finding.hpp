// What `doctor` finds, and the checks that find it.
#pragma once

#include "tree.hpp"

namespace cli::doctor {

// A failure means that jobs could not be confined.
enum class Status { ok, skipped, warning, failure };

struct Finding {
    std::string check;
    Status status;
    std::string summary;
    std::string advice; // what to do; never empty for a warning or a failure
};

// "memory, cpu"
std::string controller_names(uint32_t controllers);
// Without one of these, a job can take what belongs to another.
constexpr uint32_t essential_controllers = CGP_CONTROLLER_MEMORY | CGP_CONTROLLER_CPUSET;
constexpr uint32_t useful_controllers =
    CGP_CONTROLLER_CPU | CGP_CONTROLLER_CPUACCT | CGP_CONTROLLER_PIDS | CGP_CONTROLLER_FREEZER;

// A real attempt to confine a process.
struct Trial {
    Finding delegation;
    Finding devices;
    Finding swap;
    Finding peaks;
    uint32_t controllers = 0; // those that its group got
};
Trial run_trial(const std::string &root, uint32_t host_controllers);

Finding check_hierarchy(const Tree &host);
Finding check_controllers(const Tree &host);
Finding check_memlock(const Trial &trial);
Finding check_real_time(const Tree &host, const Trial &trial);
Finding check_dying(const Tree &host);
Finding check_shared_memory(const Tree &host);
Finding check_orphans(const Tree &tree);
Finding check_pam();
Finding check_slurm_plugin();
Finding check_slurm_settings();
Finding check_slurm_options();
// Before 26.05, pam_slurm_adopt chooses among a user's jobs only under a stock plugin's name.
bool adoption_refuses_our_name();

struct RealTime {
    std::vector<std::string> tasks; // outside the root cgroup, as "name (pid)"
    bool cpu_on_v2 = false;
    bool cpu_granted = false;
    bool cpu_enabled_at_top = false;
};
Finding judge_real_time(const RealTime &facts);
Finding judge_dying(uint64_t count);

} // namespace cli::doctor
