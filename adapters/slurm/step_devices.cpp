// The device filters of a step, its job and its tasks.
#include "slurm/step.hpp"

#include <cerrno>
#include <csignal>

namespace adapter::slurm {
namespace {

void deny_devices(cgp_group *group, const std::vector<std::string> &rules, int bpf_token) {
    const auto policy = make<Devices>(cgp_devices_new, CGP_DEVICES_ALLOW);
    for (const auto &rule : rules)
        call(cgp_devices_add, policy.get(), CGP_DEVICES_DENY, rule.c_str());
    call(cgp_devices_set_token, policy.get(), bpf_token);
    call(cgp_group_set_devices, group, policy.get());
}

} // namespace

Task &Step::device_task(uint32_t number) {
    const auto found = device_tasks_.find(number);
    return found == device_tasks_.end() ? task(number) : *found->second;
}

DeviceRules &Step::device_rules(CgroupLevel level, uint32_t number) {
    if (level == CgroupLevel::task)
        return device_task(number).devices;
    return level == CgroupLevel::job ? job_devices_ : step_devices_;
}

void Step::apply_device_rules(CgroupLevel level, uint32_t number, int bpf_token) {
    if (level == CgroupLevel::job)
        filter_job_devices(bpf_token);
    else if (level == CgroupLevel::step)
        filter_step_devices(bpf_token);
    else
        filter_task_devices(device_task(number), bpf_token);
}

void Step::filter_job_devices(int bpf_token) {
    const auto rules = job_devices_.denials({});
    if (rules.empty())
        return;
    try {
        // A token cannot replace a filter, so those of many steps would fill the job's 64 slots.
        if (bpf_token < 0)
            return deny_devices(groups_.job.get(), rules, bpf_token);
    } catch (const cgp::Error &failure) {
        // A job that began under the stock plugin has a filter with BPF_F_ALLOW_OVERRIDE. The
        // kernel allows none beside it, and one below takes its place.
        if (!node_.v2 || failure.number() != EPERM)
            throw;
    }
    deny_devices(user_group(), rules, bpf_token);
    job_filter_on_step_ = true;
}

void Step::filter_step_devices(int bpf_token) {
    auto rules = step_devices_.denials({&job_devices_});
    if (rules.empty())
        return;
    // A group has one filter of ours, so the job's rules must be in this one too.
    if (job_filter_on_step_)
        for (std::string &rule : job_devices_.denials({}))
            rules.push_back(std::move(rule));
    deny_devices(user_group(), rules, bpf_token);
}

void Step::filter_task_devices(Task &task, int bpf_token) {
    const auto rules = task.devices.denials({&job_devices_, &step_devices_});
    try {
        if (!rules.empty())
            deny_devices(task.group(), rules, bpf_token);
    } catch (...) {
        // The task waits for slurmstepd to let it exec, which before 25.05 it does despite this
        // failure.
        if (task.forked_pid > 0)
            ::kill(task.forked_pid, SIGKILL);
        throw;
    }
}

} // namespace adapter::slurm
