#include "slurm/step.hpp"

#include "slurm/groups.hpp"
#include "slurm/layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <sys/stat.h>
#include <unistd.h>

namespace adapter::slurm {
namespace {

using namespace std::chrono_literals;

// slurmstepd dies if it cannot start a thread, and it counts toward its job's processes.
constexpr uint64_t pids_for_slurmstepds = 128;
// Slurm's other threads wait meanwhile, and Slurm has deadlines of its own.
constexpr uint32_t freeze_timeout_ms = 5'000;
constexpr uint32_t kill_timeout_ms = 1'000;

// slurmstepd takes on the job's umask, which would hide the task groups from exporters.
class UsualUmask {
public:
    UsualUmask() : before_(::umask(022)) {}
    ~UsualUmask() { ::umask(before_); }
    UsualUmask(const UsualUmask &) = delete;
    UsualUmask &operator=(const UsualUmask &) = delete;

private:
    mode_t before_;
};

Stats sample(cgp_group *group, uint32_t what) {
    auto stats = make<Stats>(cgp_stats_new);
    call(cgp_group_sample, group, what, stats.get());
    return stats;
}

} // namespace

Step::Step(const Node &node, StepInfo info)
    : node_(node), info_(std::move(info)), job_meter_(info_.gatherer, node.options) {
    // The slurmstepd of a requeued job's last run may still be clearing up. Its claim is a lock,
    // and the kernel's wait for one takes no timeout.
    const auto deadline = std::chrono::steady_clock::now() + 60s;
    while (!try_to_begin()) {
        if (std::chrono::steady_clock::now() > deadline)
            throw Failure(CGP_E_BUSY, fmt::format("another slurmstepd still has step {}: end it",
                                                  display_name(info_.id)));
        std::this_thread::sleep_for(100ms);
    }
}

bool Step::try_to_begin() {
    // Long enough to wait out a sweep that meets several steps with unkillable processes.
    const RootLock lock(node_.context.get(), 120'000);
    sweep(node_);
    claim_ = Claim::take(state_directory(node_.site), info_.id);
    if (!claim_)
        return false;
    remove_leftover();
    try {
        create_groups();
    } catch (...) {
        end();
        throw;
    }
    return true;
}

// With the claim in hand, a group of this name is the stock plugin's or an earlier run's.
void Step::remove_leftover() {
    const Group old =
        find_group(node_.root.get(), job_path(info_.id, node_.v2) + "/" + step_group(info_.id));
    if (!old)
        return;
    auto how = options<cgp_destroy_options>();
    how.timeout_ms = kill_timeout_ms;
    try {
        call(cgp_group_destroy, old.get(), &how, nullptr);
    } catch (const Failure &) {
        // The claim stays, or no sweep would ever look at the group again.
        claim_->mark_stuck();
        throw;
    }
}

void Step::create_groups() {
    for (const auto &level : job_levels(info_.id, node_.v2))
        groups_.job = create_group(groups_.job ? groups_.job.get() : node_.root.get(), level,
                                   CGP_CREATE_SHARED);
    if (const auto most = node_.options.pids_max)
        set_limits(groups_.job.get(), {{CGP_LIMIT_PIDS_MAX, *most + pids_for_slurmstepds}});
    if (!node_.v2)
        return attach(groups_.job.get(), ::getpid());
    groups_.step = create_group(groups_.job.get(), step_group(info_.id));
    own_leaf_ = create_group(groups_.step.get(), "slurm");
    attach(own_leaf_.get(), ::getpid());
}

// Made at first use, when the job has its cpuset, so that v1 need not narrow this one too.
cgp_group *Step::payload() {
    if (cgp_group *existing = groups_.payload(node_.v2))
        return existing;
    if (node_.v2)
        groups_.user = create_group(groups_.step.get(), "user");
    else
        groups_.step = create_group(groups_.job.get(), step_group(info_.id));
    cgp_group *made = groups_.payload(node_.v2);
    try {
        if (const auto most = node_.options.pids_max)
            set_limits(made, {{CGP_LIMIT_PIDS_MAX, *most}});
        // The extern step holds the job's namespaces, and must outlive the logins that it adopts.
        if (node_.options.oom_kill_step && info_.id.step != "extern")
            kill_all_on_oom();
    } catch (const std::exception &failure) {
        // The next call would find the group, and take it for complete.
        refuse(failure.what());
        throw;
    }
    return made;
}

Tasks &Step::tasks() {
    if (!tasks_)
        tasks_.emplace(node_, info_, payload());
    return *tasks_;
}

void Step::end() {
    oom_watch_.reset();
    report_verdict();
    device_tasks_.clear();
    tasks_.reset();
    attempt("remove step " + display_name(info_.id), [&] {
        node_.park();
        remove_step(node_, info_.id, groups_, *claim_, false);
    });
    claim_.reset();
    // A job's last step often ends after a sibling's slurmstepd was killed.
    sweep(node_);
}

void Step::refuse(const std::string &reason) {
    if (refusal_.empty())
        refusal_ = reason;
}

void Step::limit_cpus(Tier tier, const std::string &cpus) {
    set_cpuset(group_of(tier), cpus);
    if (tier == Tier::step)
        cpuset_missing_ = false;
}

void Step::limit_memory(Tier tier, const MemoryRequest &request) {
    cgp_group *group = group_of(tier);
    set_limits(group, memory_limits(request, node_.options, node_.v2), CGP_APPLY_FORCE);
    if (request.kernel && !node_.v2)
        call(cgp_group_write, group, CGP_CONTROLLER_MEMORY, "memory.kmem.limit_in_bytes",
             std::to_string(*request.kernel).c_str());
}

void Step::kill_all_on_oom() {
    set_limits(payload(), {{CGP_LIMIT_OOM_KILL_ALL, 1}});
    if (!node_.v2 && !oom_watch_)
        oom_watch_.emplace(payload());
}

Task &Step::device_task(uint32_t number) {
    const auto found = device_tasks_.find(number);
    return found == device_tasks_.end() ? task(number) : *found->second;
}

DeviceRules &Step::device_rules(Tier tier, uint32_t number) {
    if (tier == Tier::task)
        return device_task(number).devices;
    return tier == Tier::job ? job_devices_ : step_devices_;
}

void Step::apply_device_rules(Tier tier, uint32_t number, int bpf_token) {
    std::vector<const DeviceRules *> above;
    if (tier != Tier::job)
        above.push_back(&job_devices_);
    if (tier == Tier::task)
        above.push_back(&step_devices_);
    const auto rules = device_rules(tier, number).denials(above);
    if (rules.empty())
        return;
    Task *const task = tier == Tier::task ? &device_task(number) : nullptr;
    try {
        const auto policy = make<Devices>(cgp_devices_new, CGP_DEVICES_ALLOW);
        for (const auto &rule : rules)
            call(cgp_devices_add, policy.get(), CGP_DEVICES_DENY, rule.c_str());
        call(cgp_devices_set_token, policy.get(), bpf_token);
        // A token cannot replace a filter, so those of many steps would fill the job's 64 slots.
        cgp_group *shared = bpf_token < 0 ? group_of(tier) : payload();
        call(cgp_group_set_devices, task ? task->group() : shared, policy.get());
    } catch (...) {
        // The task is in place and waits for the word to start. Before 25.05 Slurm gives it anyway.
        if (task && task->forked_pid > 0)
            ::kill(task->forked_pid, SIGKILL);
        throw;
    }
}

void Step::add(int32_t pid, std::optional<uint32_t> number, bool for_devices) {
    try {
        if (!refusal_.empty())
            throw Failure(CGP_E_SYSTEM, "the step would not be confined: " + refusal_);
        if (pid == ::getpid())
            return;
        if (cpuset_missing_)
            throw Failure(CGP_E_SYSTEM, "Slurm gave the step no CPUs to confine it to");
        const UsualUmask umask;
        emptied_ = false;
        Task *const task = tasks().add(pid, number);
        if (number && for_devices)
            device_tasks_[*number] = task;
    } catch (const std::exception &failure) {
        // jobacct_gather/cgroup's failures are ignored, and it may be the only caller.
        if (info_.task_of(pid)) {
            refuse(failure.what());
            ::kill(pid, SIGKILL);
        }
        throw;
    }
}

std::vector<int32_t> Step::pids() {
    if (!tasks_)
        return {};
    if (!info_.ending()) {
        // Slurm lists once in each poll. The record's own peak is the better for every sample.
        if (!node_.options.record_file.empty())
            attempt("sample the step", [&] { sample(payload(), CGP_SAMPLE_MEMORY); });
        std::vector<int32_t> pids = tasks_->pids();
        // A TaskEpilog runs beside slurmstepd, and Slurm can cancel only what is listed.
        if (own_leaf_ && info_.any_task_exited())
            for (const int32_t pid : array<int32_t>(cgp_group_pids, own_leaf_.get(), 0U))
                if (pid != ::getpid())
                    pids.push_back(pid);
        return pids;
    }
    report_verdict();
    uint32_t state = 0;
    if (!emptied_)
        call(cgp_group_state, payload(), &state);
    emptied_ = (state & CGP_STATE_POPULATED) == 0;
    if (emptied_)
        return {};
    return array<int32_t>(cgp_group_pids, payload(), 0U);
}

bool Step::contains(int32_t pid) {
    uint32_t inside = 0;
    if (groups_.step)
        call(cgp_group_contains, groups_.step.get(), pid, &inside);
    return inside != 0;
}

void Step::suspend() {
    if (!tasks_)
        return;
    suspended_ = true;
    try {
        call(cgp_group_freeze, payload(), freeze_timeout_ms);
    } catch (const Failure &failure) {
        if (failure.code() != CGP_E_TIMED_OUT)
            throw;
        // Slurm gives the CPUs away regardless, so one stuck process must not keep the rest going.
        log(Level::info, fmt::format("suspending all that can be: {}", failure.what()));
        call(cgp_group_write, payload(), CGP_CONTROLLER_FREEZER,
             node_.v2 ? "cgroup.freeze" : "freezer.state", node_.v2 ? "1" : "FROZEN");
    }
}

void Step::resume() {
    if (suspended_)
        call(cgp_group_thaw, payload());
    suspended_ = false;
}

void Step::kill() {
    if (!tasks_)
        return;
    try {
        call(cgp_group_kill, payload(), kill_timeout_ms);
    } catch (const Failure &failure) {
        if (failure.code() != CGP_E_TIMED_OUT) // Slurm waits for the rest itself
            throw;
    }
}

// Slurm may make this figure the job's new limit, so it is all that the job cannot do without.
Usage Step::job_usage() {
    const Stats stats = sample(groups_.job.get(), job_meter_.wanted() | CGP_SAMPLE_CHARGED);
    const auto figure = [&](uint32_t key) { return statistic(stats.get(), key); };
    Usage usage = job_meter_.usage(figure);
    const uint64_t charged = figure(CGP_STAT_MEMORY_CHARGED_BYTES).value_or(0);
    const uint64_t cache = figure(CGP_STAT_MEMORY_CACHE_BYTES).value_or(0);
    if (usage.rss)
        usage.rss = std::max(*usage.rss, charged - std::min(charged, cache));
    return usage;
}

uint64_t Step::oom_kills() {
    return statistic(sample(payload(), CGP_SAMPLE_OOM).get(), CGP_STAT_OOM_KILLS).value_or(0);
}

// Slurm asks about OOM only when the first task ends. This comes after the last, and with
// proctrack/cgroup before the step's standard error is closed.
void Step::report_verdict() {
    if (!tasks_ || std::exchange(verdict_reported_, true))
        return;
    attempt("judge the step", [&] {
        const auto verdict = make<Verdict>(cgp_group_verdict, payload());
        const bool ok = cgp_verdict_code(verdict.get()) == CGP_VERDICT_OK;
        log(ok ? Level::debug : Level::error,
            fmt::format("step {}: {}: {}", display_name(info_.id), cgp_verdict_name(verdict.get()),
                        cgp_verdict_sentence(verdict.get())));
    });
}

} // namespace adapter::slurm
