// The plugin's state in one process, and the part of its work that concerns no single step.
#pragma once

#include "slurm/step.hpp"

#include <memory>

namespace adapter::slurm {

class Plugin {
public:
    // Reads the options, makes the root and clears up after dead steps.
    void start_in_slurmd(const Site &site);
    // Under slurmd -F the start is finished later, when slurmd has read its node's configuration.
    bool awaits_name() const { return awaits_name_; }
    void finish_start(const Site &site);
    // `root` is what slurmd gave as root_directory(), or empty.
    void start_in_slurmstepd(const Site &site, const std::string &root);
    void reconfigure(const Site &site);

    bool started() const { return node_ != nullptr; }
    const Node &node() const;
    std::string &root_directory() { return root_directory_; }
    bool has_swap() const;
    // "cpus" or "mems".
    std::string root_cpuset(const std::string &kind) const;

    // proctrack, task and jobacct_gather each create and destroy the step, once for each controller
    // that they use.
    void create_step(uint32_t controller, const std::function<StepInfo()> &describe);
    void destroy_step(uint32_t controller);
    bool has_step() const { return step_ != nullptr; }
    Step &step();

    int bpf_token = -1;

private:
    void open_root(const Site &site, const Options &options, bool v2);
    void open_node(const Site &site, bool v2);

    std::unique_ptr<Node> node_;
    std::unique_ptr<Step> step_;
    std::map<uint32_t, unsigned> references_;
    std::string root_directory_;
    bool in_slurmd_ = false;
    bool awaits_name_ = false;
};

} // namespace adapter::slurm
