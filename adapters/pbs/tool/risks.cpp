#include "rules/words.hpp"
#include "tool/explanation.hpp"

#include <algorithm>

namespace pbs {
namespace {

bool allows_every_character_device(const Config &config) {
    return std::any_of(
        config.allowed_devices.begin(), config.allowed_devices.end(), [](const DeviceRule &rule) {
            const auto words = split(rule.text, ' ');
            // "m" alone lets a job make a node, but not open it.
            return !words.empty() && words[0] != "b" && (words.size() == 1 || words[1] == "*:*") &&
                   (words.size() < 3 || words[2].find_first_of("rw") != std::string::npos);
        });
}

} // namespace

std::vector<std::string> risks(const Config &config, const Capacity &capacity) {
    if (config.controllers == 0)
        return {"nothing is enabled on this host, so its jobs run unconfined"};

    std::vector<std::string> found;
    const auto warn_if = [&](bool condition, const char *text) {
        if (condition)
            found.emplace_back(text);
    };
    const MemorySection &memory = config.memory;
    const bool memsw = config.memsw.enabled;
    const bool soft = memory.enabled && config.soft_limit;
    warn_if(!memory.enabled && !memsw, "cgroup.memory is off: one job can take all memory");
    warn_if(memory.enabled && memory.enforce_default && memory.default_bytes == 0,
            "cgroup.memory.default is 0: a job that requests no mem is put on hold");
    warn_if(
        memory.enabled && !memory.enforce_default,
        "cgroup.memory.enforce_default is false: a job that requests no mem can take all of it");
    warn_if(memory.enabled && memory.reserve_bytes == 0 && memory.reserve_percent == 0,
            "cgroup.memory reserves nothing: jobs can leave no memory for mom and the system");
    warn_if(
        memory.enabled && !memsw && capacity.swap > 0,
        "cgroup.memsw is off on a host with swap: a job that passes its mem swaps without limit");
    warn_if(memsw && capacity.swap == 0 && !soft,
            "cgroup.memsw leaves no swap for jobs: one with more vmem than mem is put on hold");
    warn_if(soft && !memsw, "cgroup.memory.soft_limit is on without cgroup.memsw: a job that "
                            "requests no vmem can grow to all of the host's memory");
    warn_if(soft && memsw && (!config.default_is_swap || config.memsw.default_bytes == 0),
            "cgroup.memory.soft_limit lets a job pass its mem only if it requests more vmem, since "
            "cgroup.memsw adds nothing by default");
    warn_if(!config.cpuset.enabled && !(config.cpu.enabled && config.cpu.enforce_quota),
            "neither cgroup.cpuset nor a CPU quota is on: a job can use every CPU");
    warn_if(config.cpuacct && !config.periodic_update,
            "periodic_resc_update is off: mom sees no CPU time until a job ends, and cannot "
            "enforce cput");
    warn_if(config.ncpus_are_cores && !config.use_hyperthreads,
            "ncpus_are_cores has no effect without use_hyperthreads");
    warn_if(config.devices && config.allowed_devices.empty(),
            "cgroup.devices.allow is empty: jobs cannot even open /dev/null");
    warn_if(config.devices && allows_every_character_device(config),
            "cgroup.devices.allow has \"c *:* rwm\" or the like: only the accelerators that the "
            "hook manages are kept from other jobs");
    warn_if(!config.launch_guard, "launch_guard is false: a task whose launch hook dies runs "
                                  "unconfined, and a small cput, vmem or file can make it die");
    warn_if(config.gpus_ext_managed,
            "ngpus_ext_managed is true: the hook neither counts, assigns nor isolates GPUs");
    return found;
}

} // namespace pbs
