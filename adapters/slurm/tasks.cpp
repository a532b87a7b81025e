#include "slurm/tasks.hpp"

#include "slurm/groups.hpp"

#include <fmt/format.h>

namespace adapter::slurm {

Metered::Metered(Group group, const Meter &meter)
    : group_(std::move(group)), meter_(meter), stats_(make<Stats>(cgp_stats_new)) {}

Usage Metered::usage() {
    if (state_ != State::settled)
        call(cgp_group_sample, group(), meter_.wanted(), stats_.get());
    if (state_ == State::emptied)
        state_ = State::settled;
    return meter_.usage([&](uint32_t key) { return statistic(stats_.get(), key); });
}

void Metered::admit(int32_t pid) {
    state_ = State::occupied;
    attach(group(), pid);
}

std::vector<int32_t> Metered::pids() {
    if (state_ != State::occupied)
        return {};
    auto found = pids_in(group());
    // A listing can miss a process that forks and exits meanwhile; the kernel's count cannot.
    if (found.empty() && !is_populated(group()))
        state_ = State::emptied;
    return found;
}

Tasks::Tasks(const Node &node, const StepInfo &step, cgp_group *user_group)
    : node_(node), step_(step), user_group_(user_group) {
    const Meter meter(step_.gatherer, node_.options);
    if (node_.v2)
        special_.emplace(create("task_special"), meter);
    // v1 has always kept a peak.
    if (node_.v2 && peak_is_sampled(user_group_, meter.measure()))
        sampler_.emplace().add(user_group_);
}

Group Tasks::create(const std::string &name) const {
    constexpr uint32_t v1_task_trees =
        CGP_CONTROLLER_MEMORY | CGP_CONTROLLER_CPUACCT | CGP_CONTROLLER_DEVICES;
    const uint32_t available = cgp_context_controllers(node_.context.get());
    Group group = create_group(user_group_, name, 0, node_.v2 ? 0 : available & v1_task_trees);
    if (node_.options.delegate)
        call(cgp_group_delegate, group.get(), step_.id.uid, step_.gid);
    return group;
}

Task &Tasks::find_or_create(uint32_t number) {
    if (const auto found = tasks_.find(number); found != tasks_.end())
        return found->second;
    Task &task = tasks_
                     .try_emplace(number, create(fmt::format("task_{}", number)),
                                  Meter(step_.gatherer, node_.options))
                     .first->second;
    if (sampler_)
        sampler_->add(task.group());
    return task;
}

Task *Tasks::add(int32_t pid, std::optional<uint32_t> number) {
    const auto forked = step_.task_of(pid);
    if (forked || number) {
        Task &task = find_or_create(forked ? *forked : *number);
        if (task.forked_pid != pid)
            task.admit(pid);
        if (forked)
            task.forked_pid = pid;
        return &task;
    }
    uint32_t inside = 0;
    call(cgp_group_contains, user_group_, pid, &inside);
    if (inside == 0 && special_)
        special_->admit(pid);
    else if (inside == 0)
        attach(user_group_, pid);
    return nullptr;
}

Task &Tasks::at(uint32_t number) {
    const auto found = tasks_.find(number);
    if (found == tasks_.end())
        throw cgp::Error(CGP_E_GONE, fmt::format("the step has no task {} on this node", number));
    return found->second;
}

std::vector<int32_t> Tasks::pids() {
    if (!special_)
        return pids_in(user_group_);
    std::vector<int32_t> all = special_->pids();
    for (auto &[number, task] : tasks_) {
        const auto found = task.pids();
        all.insert(all.end(), found.begin(), found.end());
    }
    return all;
}

} // namespace adapter::slurm
