// What Slurm calls. Each function takes the plugin's lock, translates, and lets no exception out.
#include "slurm/bpf_token.hpp"
#include "slurm/daemon_group.hpp"
#include "slurm/groups.hpp"
#include "slurm/plugin.hpp"

#include <algorithm>
#include <mutex>

#include "slurm/release.hpp"

using namespace adapter::slurm;

namespace {

std::mutex plugin_mutex;

// Never destroyed: Slurm's other threads may still call while the process exits.
Plugin &plugin() {
    static auto *const instance = new Plugin;
    return *instance;
}

template <class Result, class Work>
Result guarded(Result on_failure, Work work) noexcept {
    // Slurm cancels threads, which must not unwind through here.
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    Result result = on_failure;
    try {
        const std::lock_guard lock(plugin_mutex);
        result = work();
    } catch (const std::exception &failure) {
        log_var(LOG_LEVEL_ERROR, "cgplugin: %s", failure.what());
    }
    pthread_setcancelstate(cancel_state, nullptr);
    return result;
}

template <class Work>
int status(Work work) noexcept {
    return guarded<int>(SLURM_ERROR, [&] {
        work();
        return SLURM_SUCCESS;
    });
}

// For calls that confine the step: after a failure it takes no task, whatever Slurm makes of it.
template <class Work>
int confining(Work work) noexcept {
    return status([&] {
        try {
            work();
        } catch (const std::exception &failure) {
            if (plugin().has_step())
                plugin().step().refuse(failure.what());
            throw;
        }
    });
}

uint32_t controller_of(cgroup_ctl_type_t type) {
    switch (type) {
    case CG_TRACK:
        return CGP_CONTROLLER_FREEZER;
    case CG_CPUS:
        return CGP_CONTROLLER_CPUSET;
    case CG_MEMORY:
        return CGP_CONTROLLER_MEMORY;
    case CG_DEVICES:
        return CGP_CONTROLLER_DEVICES;
    case CG_CPUACCT:
        return CGP_CONTROLLER_CPUACCT;
    default:
        throw cgp::Error(CGP_E_UNSUPPORTED, "Slurm names an unknown controller");
    }
}

CgroupLevel level_of(cgroup_level_t level) {
    if (level != CG_LEVEL_JOB && level != CG_LEVEL_STEP && level != CG_LEVEL_TASK)
        throw cgp::Error(CGP_E_UNSUPPORTED, "Slurm sets a limit at an unknown level");
    return level == CG_LEVEL_JOB    ? CgroupLevel::job
           : level == CG_LEVEL_STEP ? CgroupLevel::step
                                    : CgroupLevel::task;
}

void start(const char *root) {
    if (this_process() == Process::slurmd)
        plugin().start_in_slurmd(read_site());
    else if (this_process() == Process::slurmstepd)
        plugin().start_in_slurmstepd(read_site(), root ? root : "");
}

void constrain(cgroup_ctl_type_t type, cgroup_level_t level, const cgroup_limits_t &limits) {
    // Slurm asks for all of the root's memory nodes, and for a user all its CPUs: both inherited.
    if (level == CG_LEVEL_USER || (type == CG_CPUS && !limits.allow_cores))
        return;
    if (level == CG_LEVEL_SYSTEM && type == CG_CPUS)
        return limit_daemon_cpus(plugin().node(), limits.allow_cores);
    if (level == CG_LEVEL_SYSTEM && type == CG_MEMORY)
        return limit_daemon_memory(plugin().node(), limits.limit_in_bytes);
    Step &step = plugin().step();
    if (type == CG_CPUS)
        step.limit_cpus(level_of(level), limits.allow_cores);
    else if (type == CG_MEMORY)
        step.limit_memory(level_of(level), read_memory(limits));
    else if (type == CG_DEVICES && limits.device.type != DEV_TYPE_NONE)
        step.device_rules(level_of(level), limits.taskid)
            .add(limits.device.type == DEV_TYPE_BLOCK ? 'b' : 'c', limits.device.major,
                 limits.device.minor, limits.allow_device);
}

cgroup_limits_t *export_limits(cgroup_ctl_type_t type) {
    const std::string cpus = type == CG_CPUS ? plugin().root_cpuset("cpus") : "";
    const std::string mems = type == CG_CPUS ? plugin().root_cpuset("mems") : "";
    const auto memory = type == CG_MEMORY ? own_memory_limit() : std::nullopt;
    auto *limits = static_cast<cgroup_limits_t *>(xmalloc(sizeof(cgroup_limits_t)));
    cgroup_init_limits(limits);
    limits->limit_in_bytes = memory.value_or(NO_VAL64);
    limits->allow_cores = export_text(cpus);
    limits->cores_size = cpus.size() + 1;
    limits->allow_mems = export_text(mems);
    limits->mems_size = mems.size() + 1;
    return limits;
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

int init() {
    return has_setup_scope ? SLURM_SUCCESS : status([] { start(nullptr); });
}

int fini() {
    return SLURM_SUCCESS; // jobs outlive slurmd, and slurmstepd never gets here
}

int cgroup_p_setup_scope(char *scope_path) {
    return status([&] { start(scope_path); });
}

char *cgroup_p_get_scope_path() {
    return guarded<char *>(nullptr, [] { return plugin().root_directory().data(); });
}

int cgroup_p_initialize(cgroup_ctl_type_t type) {
    return status([&] { plugin().node().require(controller_of(type)); });
}

bool cgroup_p_has_feature(cgroup_ctl_feature_t feature) {
    return guarded(false, [asked = read_feature(feature)] {
        return asked == Feature::kill || (asked == Feature::swap && plugin().has_swap());
    });
}

int cgroup_p_system_create(cgroup_ctl_type_t) {
    return SLURM_SUCCESS; // made with its first limit
}

int cgroup_p_system_addto(cgroup_ctl_type_t type, pid_t *pids, int count) {
    return status([&] {
        for (int index = 0; index < count; ++index)
            join_daemon_group(plugin().node(), controller_of(type), pids[index]);
    });
}

int cgroup_p_system_destroy(cgroup_ctl_type_t type) {
    return status([&] {
        // slurmd calls this after each reading of its configuration.
        if (type != CG_CPUS || !plugin().started())
            return;
        if (plugin().awaits_name())
            plugin().finish_start(read_site());
        else if (!restarts_to_reconfigure)
            plugin().reconfigure(read_site());
    });
}

int cgroup_p_step_create(cgroup_ctl_type_t type, stepd_step_rec_t *record) {
    const int result = status([&] {
        plugin().create_step(controller_of(type),
                             [&] { return read_step(record, plugin().node().v2); });
    });
    // jobacct_gather/cgroup asks once the tasks are forked, and Slurm ignores its failure.
    if (result != SLURM_SUCCESS)
        kill_forked_tasks(record);
    return result;
}

int cgroup_p_step_destroy(cgroup_ctl_type_t type) {
    return status([&] { plugin().destroy_step(controller_of(type)); });
}

int cgroup_p_step_addto(cgroup_ctl_type_t, pid_t *pids, int count) {
    return status([&] {
        for (int index = 0; index < count; ++index)
            plugin().step().add(pids[index], std::nullopt, false);
    });
}

int cgroup_p_task_addto(cgroup_ctl_type_t type, stepd_step_rec_t *, pid_t pid, uint32_t task) {
    return status([&] {
        plugin().step().add(pid, task == NO_VAL ? std::nullopt : std::optional(task),
                            type == CG_DEVICES);
    });
}

int cgroup_p_step_get_pids(pid_t **pids, int *count) {
    *pids = nullptr;
    *count = 0;
    return status([&] {
        const auto found = plugin().has_step() ? plugin().step().pids() : std::vector<int32_t>{};
        if (found.empty())
            return;
        *pids = static_cast<pid_t *>(xcalloc(found.size(), sizeof(pid_t)));
        std::copy(found.begin(), found.end(), *pids);
        *count = static_cast<int>(found.size());
    });
}

bool cgroup_p_has_pid(pid_t pid) {
    return guarded(false, [&] { return plugin().has_step() && plugin().step().contains(pid); });
}

int cgroup_p_step_suspend() {
    return status([] { plugin().has_step() ? plugin().step().suspend() : void(); });
}

int cgroup_p_step_resume() {
    return status([] { plugin().has_step() ? plugin().step().resume() : void(); });
}

int cgroup_p_signal(int signal_number) {
    if (signal_number != SIGKILL)
        return SLURM_ERROR;
    return status([] { plugin().has_step() ? plugin().step().kill() : void(); });
}

cgroup_limits_t *cgroup_p_constrain_get(cgroup_ctl_type_t type, cgroup_level_t) {
    cgroup_limits_t *limits = nullptr;
    confining([&] { limits = export_limits(type); });
    return limits;
}

int cgroup_p_constrain_set(cgroup_ctl_type_t type, cgroup_level_t level, cgroup_limits_t *limits) {
    return limits ? confining([&] { constrain(type, level, *limits); }) : SLURM_ERROR;
}

int cgroup_p_constrain_apply(cgroup_ctl_type_t, cgroup_level_t level, uint32_t task) {
    return confining(
        [&] { plugin().step().apply_device_rules(level_of(level), task, plugin().bpf_token); });
}

int cgroup_p_step_start_oom_mgr(CGP_OOM_START_PARAMETERS) {
    return CGP_OOM_KILL_STEP ? confining([] { plugin().step().kill_all_on_oom(); }) : SLURM_SUCCESS;
}

cgroup_oom_t *cgroup_p_step_stop_oom_mgr(stepd_step_rec_t *) {
    return guarded<cgroup_oom_t *>(nullptr, [] {
        const uint64_t kills = plugin().step().oom_kills();
        auto *result = static_cast<cgroup_oom_t *>(xmalloc(sizeof(cgroup_oom_t)));
        result->oom_kill_cnt = kills;
        result->step_mem_failcnt = kills;
        return result;
    });
}

cgroup_acct_t *cgroup_p_task_get_acct_data(uint32_t task) {
    return guarded<cgroup_acct_t *>(
        nullptr, [&] { return export_usage(plugin().step().task(task).usage()); });
}

cgroup_acct_t *cgroup_p_job_get_acct_data() {
    return guarded<cgroup_acct_t *>(nullptr, [] {
        return plugin().has_step() ? export_usage(plugin().step().job_usage()) : nullptr;
    });
}

long cgroup_p_get_acct_units() {
    return 1'000'000;
}

char *cgroup_p_get_task_empty_event_path(uint32_t task, bool *on_modify) {
    *on_modify = true;
    return guarded<char *>(nullptr, [&] {
        return export_text(adapter::text(cgp_group_directory, plugin().step().task(task).group(),
                                         CGP_CONTROLLER_FREEZER) +
                           "/cgroup.events");
    });
}

int cgroup_p_is_task_empty(uint32_t task) {
    return guarded<int>(SLURM_ERROR,
                        [&] { return is_populated(plugin().step().task(task).group()) ? 1 : 0; });
}

int cgroup_p_bpf_fsopen() {
    return guarded(-1, open_bpf_filesystem);
}

int cgroup_p_bpf_fsconfig(int filesystem) {
    return status([&] { configure_bpf_filesystem(filesystem); });
}

int cgroup_p_bpf_create_token(int filesystem) {
    return guarded(-1, [&] { return create_bpf_token(filesystem); });
}

void cgroup_p_bpf_set_token(int token) {
    status([&] { plugin().bpf_token = token; });
}

int cgroup_p_bpf_get_token() {
    return guarded(-1, [] { return plugin().bpf_token; });
}

} // extern "C"
#pragma GCC visibility pop
