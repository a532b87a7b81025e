// What the plugin needs from Slurm, in terms that are the same for every release. release.cpp
// supplies it; no other file but entry_points.cpp sees Slurm's headers.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace adapter::slurm {

enum class Level : uint8_t { error, info, debug };
// To the slurmd log. While a step's I/O is up, errors also reach the job's standard error.
void log(Level level, const std::string &message);

// From slurm.conf, cgroup.conf and the release.
struct Site {
    std::string node_name;
    bool dynamic_future = false;  // slurmd -F: slurmctld gives the node its name
    bool several_slurmds = false; // a build that puts the node's name into paths
    std::string spool_directory;
    std::string slurm_conf_path;
    std::string mount_point;
    std::string slice = "system.slice";
    bool automount = false;
    bool ignore_systemd = false;
    bool ignore_systemd_on_failure = false;
    bool enable_controllers = false;
    std::string extra_controllers;
    uint64_t systemd_timeout_ms = 0;
};

// What Slurm makes of a task's memory statistics.
struct Gatherer {
    bool takes_peak = false;       // else MaxRSS is the highest current value that it was given
    bool over_memory_kill = false; // OverMemoryKill
    bool no_file_cache = false;    // JobAcctGatherParams
    bool takes_vmem = false;
};

struct StepId {
    uint32_t uid = 0;
    uint32_t job_id = 0;
    std::string job_group; // "job_42", or the job's SLUID
    std::string step;      // "0", "batch", "3+1"
};

// What a step and its job were given on this node. 0: not known.
struct Allocation {
    std::optional<std::string> job_name, user;
    uint32_t job_nodes = 0;
    uint32_t step_nodes = 0;
    uint32_t tasks = 0; // on all nodes
    uint64_t job_cpus = 0, step_cpus = 0;
    uint64_t job_memory_bytes = 0, step_memory_bytes = 0;
    bool memory_is_per_node = false; // else it shrinks with the CPUs
    // The batch step tells the owner about the job. Without one, the first node of each step tells
    // about that step, unless it has a terminal, whose output is standard output too.
    bool tells_owner = false;
};

struct StepInfo {
    StepId id;
    uint32_t gid = 0;
    uint32_t node_tasks = 0;
    Gatherer gatherer;
    // The step-wide number of the task that slurmstepd forked with this pid.
    std::function<std::optional<uint32_t>(int32_t)> task_of;
    std::function<bool()> any_task_exited;
    std::function<bool()> all_tasks_succeeded;
    std::function<Allocation()> allocation;
    // True once the tasks are over and slurmstepd clears up.
    std::function<bool()> ending;
    // Gives the step the state OUT_OF_MEMORY.
    std::function<void()> set_oom_error;
};

// In bytes; empty where Slurm sets none.
struct MemoryRequest {
    std::optional<uint64_t> hard, soft, with_swap, kernel, swappiness;
};

struct Usage {
    std::optional<uint64_t> user_usec, system_usec, rss, peak, vmem, major_faults;
};

} // namespace adapter::slurm
