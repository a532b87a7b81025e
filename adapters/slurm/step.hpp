// The one step of a slurmstepd, from its groups' creation to their removal.
#pragma once

#include "slurm/cleanup.hpp"
#include "slurm/oom_watch.hpp"
#include "slurm/tasks.hpp"

namespace adapter::slurm {

enum class Tier : uint8_t { job, step, task };

class Step {
public:
    // Clears up after dead steps, claims this one, and moves slurmstepd into its job.
    Step(const Node &node, StepInfo info);
    // Reports the verdict, and leaves nothing behind.
    void end();

    // From now on no process is let in: Slurm overlooks some failures, but not that one.
    void refuse(const std::string &reason);
    // Likewise until the step has its cpuset.
    void expect_cpuset() { cpuset_missing_ = true; }

    void limit_cpus(Tier tier, const std::string &cpus);
    void limit_memory(Tier tier, const MemoryRequest &request);
    void kill_all_on_oom();
    // For a task, `number` is the one under which it was added for devices.
    DeviceRules &device_rules(Tier tier, uint32_t number);
    void apply_device_rules(Tier tier, uint32_t number, int bpf_token);

    void add(int32_t pid, std::optional<uint32_t> number, bool for_devices);
    std::vector<int32_t> pids();
    bool contains(int32_t pid);
    void suspend();
    void resume();
    void kill();

    Task &task(uint32_t number) { return tasks().at(number); }
    Usage job_usage();
    uint64_t oom_kills();

private:
    bool try_to_begin();
    void remove_leftover();
    void create_groups();
    cgp_group *payload();
    cgp_group *group_of(Tier tier) { return tier == Tier::job ? groups_.job.get() : payload(); }
    Tasks &tasks();
    Task &device_task(uint32_t number);
    void report_verdict();

    const Node &node_;
    StepInfo info_;
    std::optional<Claim> claim_;
    StepGroups groups_;
    Group own_leaf_; // slurmstepd's, on v2
    std::optional<Tasks> tasks_;
    std::optional<OomWatch> oom_watch_;
    Meter job_meter_;
    DeviceRules job_devices_, step_devices_;
    std::map<uint32_t, Task *> device_tasks_;
    std::string refusal_;
    bool cpuset_missing_ = false;
    bool emptied_ = false; // only add() can change that
    bool suspended_ = false;
    bool verdict_reported_ = false;
};

} // namespace adapter::slurm
