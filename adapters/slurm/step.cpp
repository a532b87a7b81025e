#include "slurm/step.hpp"

#include "base/fd.hpp"
#include "base/text.hpp"
#include "common/slurm_verdict.hpp"
#include "slurm/groups.hpp"
#include "slurm/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <sys/stat.h>
#include <unistd.h>

namespace adapter::slurm {
namespace {

// slurmstepd dies if it cannot start a thread, and it counts toward its job's processes.
constexpr uint64_t pids_for_slurmstepds = 128;
// Slurm's other threads wait meanwhile, and Slurm has deadlines of its own.
constexpr uint32_t freeze_timeout_ms = 5'000;
constexpr uint32_t kill_timeout_ms = 1'000;
// Slurm's pipes, and the files that are kept open for sampling.
constexpr uint64_t descriptors_for_a_task = 16;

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

// Repeats for the children that were forked meanwhile.
void stop_processes(cgp_group *group) {
    for (int round = 0; round < 100; ++round) {
        const auto before = pids_in(group);
        call(cgp_group_signal, group, SIGSTOP);
        if (pids_in(group) == before)
            return;
    }
}

} // namespace

Step::Step(const Node &node, StepInfo info)
    : node_(node), info_(std::move(info)), job_meter_(info_.gatherer, node.options) {
    // The slurmstepd of a requeued job's last run may still be clearing up, and the kernel's wait
    // for a lock takes no timeout.
    const cgp::Deadline deadline(60'000);
    while (!try_to_lock()) {
        if (deadline.passed())
            throw cgp::Error(CGP_E_BUSY, fmt::format("another slurmstepd still has step {}: end it",
                                                     display_name(info_.id)));
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
    remove_leftover();
    try {
        create_groups();
    } catch (...) {
        end();
        throw;
    }
    // After slurmstepd's move, which spares itself a wait by closely following its last.
    cgp::reserve_descriptors(descriptors_for_a_task * info_.node_tasks);
}

bool Step::try_to_lock() {
    sweep(node_);
    const RootLock root_lock(node_.context.get());
    lock_ = StepLock::take(state_directory(node_.site), info_.id);
    return lock_.has_value();
}

// With the step's lock taken, a group of this name is the stock plugin's or an earlier run's.
void Step::remove_leftover() {
    const Group old =
        find_group(node_.root.get(), job_path(info_.id, node_.v2) + "/" + step_group(info_.id));
    if (!old)
        return;
    const Ending ending = destroy(old.get(), kill_timeout_ms);
    // The lock's file stays, or no sweep would ever look at the group again.
    if (!ending.removed())
        lock_->mark_unkillable();
    ending.throw_unless_removed();
}

void Step::create_groups() {
    // On v1 another job's last step would remove the user's group while it is empty.
    const RootLock root_lock(node_.context.get());
    for (const auto &level : job_levels(info_.id, node_.v2))
        groups_.job = create_group(groups_.job ? groups_.job.get() : node_.root.get(), level,
                                   CGP_CREATE_SHARED);
    if (const auto most = node_.options.pids_max)
        set_limits(groups_.job.get(), {{CGP_LIMIT_PIDS_MAX, *most + pids_for_slurmstepds}});
    if (!node_.v2)
        return attach(groups_.job.get(), ::getpid());
    groups_.step = create_group(groups_.job.get(), step_group(info_.id));
    slurm_group_ = create_group(groups_.step.get(), "slurm");
    attach(slurm_group_.get(), ::getpid());
}

// Made at first use, when the job has its cpuset, so that v1 need not narrow this one too.
cgp_group *Step::user_group() {
    if (cgp_group *existing = groups_.user_group(node_.v2))
        return existing;
    if (node_.v2)
        groups_.user = create_group(groups_.step.get(), "user");
    else
        groups_.step = create_group(groups_.job.get(), step_group(info_.id));
    cgp_group *made = groups_.user_group(node_.v2);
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
        tasks_.emplace(node_, info_, user_group());
    return *tasks_;
}

void Step::end() {
    oom_watch_.reset();
    report_verdict();
    device_tasks_.clear();
    tasks_.reset();
    attempt("remove step " + display_name(info_.id), [&] {
        node_.move_to_system_group();
        remove_step(node_, info_.id, groups_, *lock_,
                    recorder_ ? recorder_->record() : record_of(node_.site, info_.id),
                    cgp::Deadline(kill_wait_ms));
    });
    lock_.reset();
    // A job's last step often ends after a sibling's slurmstepd was killed.
    sweep(node_);
}

void Step::refuse(const std::string &reason) {
    if (refusal_.empty())
        refusal_ = reason;
}

void Step::limit_cpus(CgroupLevel level, const std::string &cpus) {
    set_limit(group_of(level), CGP_LIMIT_CPUS, cpus);
    if (level == CgroupLevel::step)
        cpuset_missing_ = false;
}

void Step::limit_memory(CgroupLevel level, const MemoryRequest &request) {
    cgp_group *group = group_of(level);
    set_limits(group, memory_limits(request, node_.options, node_.v2), CGP_APPLY_FORCE);
    if (request.kernel && !node_.v2)
        call(cgp_group_write, group, CGP_CONTROLLER_MEMORY, "memory.kmem.limit_in_bytes",
             std::to_string(*request.kernel).c_str());
}

void Step::kill_all_on_oom() {
    set_limits(user_group(), {{CGP_LIMIT_OOM_KILL_ALL, 1}});
    if (!node_.v2 && !oom_watch_)
        oom_watch_.emplace(user_group());
}

void Step::add(int32_t pid, std::optional<uint32_t> number, bool for_devices) {
    try {
        if (!refusal_.empty())
            throw cgp::Error(CGP_E_SYSTEM, "the step would not be confined: " + refusal_);
        if (pid == ::getpid())
            return;
        if (cpuset_missing_)
            throw cgp::Error(CGP_E_SYSTEM, "Slurm gave the step no CPUs to confine it to");
        const UsualUmask umask;
        emptied_ = false;
        Task *const task = tasks().add(pid, number);
        if (number && for_devices)
            device_tasks_[*number] = task;
        start_accounting();
    } catch (const std::exception &failure) {
        // jobacct_gather/cgroup's failures are ignored, and it may be the only caller.
        if (info_.task_of(pid)) {
            refuse(failure.what());
            ::kill(pid, SIGKILL);
        }
        throw;
    }
}

// With the first process, when Slurm has named the devices. No job fails for want of figures.
void Step::start_accounting() {
    if (std::exchange(accounting_started_, true))
        return;
    const auto count_gpus = [](cgp_group *group, const DeviceRules &devices) {
        if (const auto granted = devices.granted(); devices.empty() || !granted.empty())
            account_gpus(group, granted);
    };
    if (node_.options.gpu_accounting)
        attempt(
            "count the use of GPUs",
            [&] {
                count_gpus(groups_.job.get(), job_devices_);
                // Slurm names no devices for a step that has all of its job's.
                count_gpus(user_group(), step_devices_.empty() ? job_devices_ : step_devices_);
            },
            Level::info);
    if (node_.options.job_report || !node_.options.record_file.empty())
        attempt(
            "sample the step for its record",
            [&] { recorder_.emplace(node_, info_, groups_.job.get(), user_group()); }, Level::info);
}

std::vector<int32_t> Step::pids() {
    if (!tasks_)
        return {};
    if (!info_.ending()) {
        // Slurm polls at each task's exit, before it tells srun how the task ended.
        report_later_oom_kill();
        std::vector<int32_t> pids = tasks_->pids();
        // A TaskEpilog runs beside slurmstepd, and Slurm can cancel only what is listed.
        if (slurm_group_ && info_.any_task_exited())
            for (const int32_t pid : pids_in(slurm_group_.get()))
                if (pid != ::getpid())
                    pids.push_back(pid);
        return pids;
    }
    report_verdict();
    emptied_ = emptied_ || !is_populated(user_group());
    return emptied_ ? std::vector<int32_t>() : pids_in(user_group());
}

bool Step::contains(int32_t pid) {
    uint32_t inside = 0;
    // Any user can ask every step about any pid, and an error would reach the job's standard error.
    if (groups_.step)
        attempt(
            fmt::format("look for the process {}", pid),
            [&] { call(cgp_group_contains, groups_.step.get(), pid, &inside); }, Level::debug);
    return inside != 0;
}

void Step::suspend() {
    if (!tasks_)
        return;
    if (recorder_)
        recorder_->set_suspended(true);
    try {
        call(cgp_group_freeze, user_group(), freeze_timeout_ms);
        frozen_ = true;
    } catch (const cgp::Error &failure) {
        if (failure.code() != CGP_E_TIMED_OUT)
            throw;
        // Slurm gives the CPUs away regardless, so one process in state D must not leave the
        // others running. The library's freeze is all or nothing.
        log(Level::info, fmt::format("suspending with SIGSTOP: {}", failure.what()));
        stopped_ = true;
        stop_processes(user_group());
    }
}

void Step::resume() {
    if (recorder_)
        recorder_->set_suspended(false);
    if (frozen_)
        call(cgp_group_thaw, user_group());
    if (stopped_)
        call(cgp_group_signal, user_group(), SIGCONT);
    frozen_ = stopped_ = false;
}

void Step::kill() {
    if (!tasks_)
        return;
    try {
        call(cgp_group_kill, user_group(), kill_timeout_ms);
    } catch (const cgp::Error &failure) {
        if (failure.code() != CGP_E_TIMED_OUT) // Slurm waits for the rest itself
            throw;
    }
}

// Slurm may make this statistic the job's new limit, so it is all that the job cannot do without.
Usage Step::job_usage() {
    const Stats stats = sample(groups_.job.get(), job_meter_.wanted() | CGP_SAMPLE_CHARGED);
    const auto value_of = [&](uint32_t key) { return statistic(stats.get(), key); };
    Usage usage = job_meter_.usage(value_of);
    const uint64_t charged = value_of(CGP_STAT_MEMORY_CHARGED_BYTES).value_or(0);
    const uint64_t cache = value_of(CGP_STAT_MEMORY_CACHE_BYTES).value_or(0);
    if (usage.rss)
        usage.rss = std::max(*usage.rss, cgp::minus(charged, cache));
    return usage;
}

uint64_t Step::oom_kills() {
    const uint64_t kills =
        statistic(sample(user_group(), CGP_SAMPLE_OOM).get(), CGP_STAT_OOM_KILLS).value_or(0);
    told_no_oom_kill_ = kills == 0;
    return kills;
}

// Slurm asks about OOM kills only when the first task ends.
void Step::report_later_oom_kill() {
    // A failed poll would be taken for a step without processes.
    attempt(
        "count the step's OOM kills",
        [&] {
            if (told_no_oom_kill_ && oom_kills() > 0)
                info_.set_oom_error();
        },
        Level::info);
}

// This comes after the last task, and with proctrack/cgroup before the step's standard error is
// closed.
void Step::report_verdict() {
    if (!tasks_ || std::exchange(verdict_reported_, true))
        return;
    attempt("judge the step", [&] {
        const JobVerdict verdict = slurm_verdict(user_group(), groups_.job.get());
        const bool ok = verdict.code == CGP_VERDICT_OK;
        log(ok ? Level::debug : Level::error,
            fmt::format("step {}: {}: {}", display_name(info_.id), verdict.name, verdict.sentence));
        if (!ok)
            report_later_oom_kill();
    });
    if (recorder_)
        attempt(
            "report on the step", [&] { recorder_->finish(); }, Level::info);
}

} // namespace adapter::slurm
