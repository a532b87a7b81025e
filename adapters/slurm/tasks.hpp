// The task groups of one step: who is in them, and what they have used.
#pragma once

#include "slurm/node.hpp"
#include "slurm/peak_sampler.hpp"
#include "slurm/translate.hpp"

#include <map>

namespace adapter::slurm {

// A group that Slurm polls.
class Metered {
public:
    Metered(Group group, const Meter &meter);
    cgp_group *group() const { return group_.get(); }
    Usage usage();

    // Slurm polls all remaining tasks whenever one exits. Only the plugin refills a group that has
    // emptied, so such a group is neither listed nor sampled again until it does.
    void admit(int32_t pid);
    std::vector<int32_t> pids();

private:
    enum class State : uint8_t { occupied, emptied, settled };

    Group group_;
    Meter meter_;
    Stats stats_;
    State state_ = State::emptied;
};

struct Task : Metered {
    using Metered::Metered;
    int32_t forked_pid = 0; // slurmstepd's child; 0 where processes are adopted
    DeviceRules devices;
};

class Tasks {
public:
    Tasks(const Node &node, const StepInfo &step, cgp_group *user_group);

    // Places one of slurmstepd's tasks by its pid, whatever `number` is: some releases count tasks
    // across the step for accounting, but within the node for limits. Another process goes to the
    // task `number`; without one, it stays where it is in the step or joins the special group.
    Task *add(int32_t pid, std::optional<uint32_t> number);
    // Throws if there is none.
    Task &at(uint32_t number);
    std::vector<int32_t> pids();

private:
    Task &find_or_create(uint32_t number);
    Group create(const std::string &name) const;

    const Node &node_;
    const StepInfo &step_;
    cgp_group *user_group_;
    std::map<uint32_t, Task> tasks_;
    std::optional<Metered> special_;     // v2 only: on v1 the step's group holds such processes
    std::optional<PeakSampler> sampler_; // last, so that it stops before the handles close
};

} // namespace adapter::slurm
