// The plugin's state in one process, and the part of its work that concerns no single step.
#pragma once

#include "slurm/step.hpp"

#include <memory>

namespace adapter::slurm {

class Plugin {
public:
    // Reads the options, makes the root and clears up after dead steps.
    void start_in_slurmd(const Site &site);
    // `root` is what slurmd gave as root_directory(), or empty.
    void start_in_slurmstepd(const Site &site, const std::string &root);
    void reconfigure(const Site &site);

    bool started() const { return node_ != nullptr; }
    const Node &node() const;
    std::string &root_directory() { return root_directory_; }
    bool has_swap() const;
    // "cpus" or "mems".
    std::string root_cpuset(const std::string &kind) const;

    // Core and memory specialisation. `controller` is a CGP_CONTROLLER_*.
    void join_daemon_group(uint32_t controller, int32_t pid) const;
    void limit_daemon_cpus(const std::string &cpus) const;
    void limit_daemon_memory(uint64_t bytes) const;

    // proctrack, task and jobacct_gather each create and destroy the step, once for each controller
    // that they use.
    void hold_step(uint32_t controller, const std::function<StepInfo()> &describe);
    void release_step(uint32_t controller);
    bool has_step() const { return step_ != nullptr; }
    Step &step();

    int bpf_token = -1;

private:
    std::unique_ptr<Node> node_;
    std::unique_ptr<Step> step_;
    std::map<uint32_t, unsigned> holds_;
    std::string root_directory_;
    bool in_slurmd_ = false;
};

} // namespace adapter::slurm
