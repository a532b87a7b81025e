// A dry run of the hook's decisions, for one host and perhaps one job.
#pragma once

#include "rules/plan.hpp"

namespace pbs {

struct ExplainOptions {
    std::string config_path;
    Host host;
    std::string sysroot;
    std::optional<std::string> exec_vnode;
    std::string place;
    bool json = false;
};

struct JobExplanation {
    Plan plan;
    std::string cpus;
    std::string mems;
    std::vector<std::string> accelerators;
    std::vector<std::string> environment;
};

struct Explanation {
    Host host;
    Config config;
    Capacity capacity;
    std::vector<Vnode> vnodes; // none where the hook leaves the host alone
    Vnode total;
    std::optional<JobExplanation> job;
    std::vector<std::string> warnings;
};

Explanation explain(const ExplainOptions &options);
std::string as_json(const Explanation &explanation);
std::string as_text(const Explanation &explanation);

// Settings that are valid, and seldom what a site means.
std::vector<std::string> risks(const Config &config, const Capacity &capacity);

} // namespace pbs
