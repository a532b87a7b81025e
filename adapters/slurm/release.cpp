#include "base/text.hpp"
#include "common/handles.hpp"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <span>

#include "slurm/release.hpp"

namespace adapter::slurm {
namespace {

std::string text_or(const char *text, const char *fallback = "") {
    return text ? text : fallback;
}

std::optional<uint64_t> unless_unset(uint64_t value) {
    return value == NO_VAL64 ? std::nullopt : std::optional(value);
}

Gatherer read_gatherer(bool v2) {
    const char *parameters = slurm_conf.job_acct_gather_params;
    return {.takes_peak = CGP_SLURM_SINCE(24, 11, 0),
            .over_memory_kill = slurm_conf.job_acct_oom_kill != 0,
            .no_file_cache = parameters && strcasestr(parameters, "no_file_cache"),
            .takes_vmem = !v2 || !CGP_SLURM_SINCE(23, 11, 0)};
}

std::string job_group(const slurm_step_id_t &id, [[maybe_unused]] bool v2) {
#if CGP_SLURM_SINCE(26, 5, 0)
    bool by_sluid = v2;
#if CGP_SLURM_SINCE(26, 5, 2)
    by_sluid = by_sluid && !slurm_cgroup_conf.cgroup_job_id_paths;
#endif
    if (by_sluid) {
        char name[SLUID_STR_BYTES] = "";
        print_sluid(id.sluid, name, sizeof name);
        return name;
    }
#endif
    return "job_" + std::to_string(id.job_id);
}

// The extern step's tasks are not forked, and hold no pid.
std::span<stepd_step_task_info_t *> forked_tasks(const stepd_step_rec_t *record) {
    const bool none = !record->task || record->step_id.step_id == SLURM_EXTERN_CONT;
    return {record->task, none ? 0 : record->node_tasks};
}

std::optional<std::string> variable(const stepd_step_rec_t *record, const std::string &name) {
    for (char **entry = record->env; entry && *entry; ++entry)
        if (std::string_view(*entry).starts_with(name + "="))
            return *entry + name.size() + 1;
    return std::nullopt;
}

uint64_t count_cores(const char *list) {
    return list && *list != '\0' ? array<uint32_t>(cgp_ids_parse, list).size() : 0;
}

Allocation read_allocation(const stepd_step_rec_t *record) {
    const auto number = [&](const char *name) {
        return static_cast<uint32_t>(
            cgp::whole_number(variable(record, name).value_or("")).value_or(0));
    };
    const uint64_t step_cores = count_cores(record->step_alloc_cores);
    const bool launched_by_srun = record->step_id.step_id <= SLURM_MAX_NORMAL_STEP_ID;
    const uint32_t job_nodes = number("SLURM_JOB_NUM_NODES");
    return {
        .job_name = variable(record, "SLURM_JOB_NAME"),
        .user = record->user_name ? std::optional<std::string>(record->user_name) : std::nullopt,
        .job_nodes = job_nodes,
        .step_nodes = record->batch ? job_nodes : record->nnodes,
        .tasks = record->batch ? number("SLURM_NTASKS") : record->ntasks,
        .job_cpus =
            step_cores > 0 ? record->cpus * count_cores(record->job_alloc_cores) / step_cores : 0,
        .step_cpus = record->cpus,
        .job_memory_bytes = record->job_mem << 20U,
        .step_memory_bytes = record->step_mem << 20U,
        .memory_is_per_node = variable(record, "SLURM_MEM_PER_NODE").has_value(),
        .tells_owner = record->batch || (launched_by_srun && record->nodeid == 0 &&
                                         (record->flags & LAUNCH_PTY) == 0 &&
                                         variable(record, "ENVIRONMENT") != "BATCH")};
}

} // namespace

void log(Level level, const std::string &message) {
    const log_level_t slurm_level = level == Level::error  ? LOG_LEVEL_ERROR
                                    : level == Level::info ? LOG_LEVEL_INFO
                                                           : LOG_LEVEL_DEBUG;
    log_var(slurm_level, "cgplugin: %s", message.c_str());
}

Process this_process() {
    if (running_in_slurmstepd())
        return Process::slurmstepd;
    // "slurmd -G" may run beside the real one.
    return running_in_slurmd() && !conf->print_gres ? Process::slurmd : Process::other;
}

Site read_site() {
    const cgroup_conf_t &keys = slurm_cgroup_conf;
    Site site;
    site.node_name = text_or(conf->node_name);
    site.dynamic_future = conf->dynamic_type == DYN_NODE_FUTURE;
    site.several_slurmds = text_or(keys.cgroup_prepend).find("%n") != std::string::npos;
    site.spool_directory = text_or(conf->spooldir);
    site.slurm_conf_path =
        text_or(conf->conffile ? conf->conffile : getenv("SLURM_CONF"), "/etc/slurm/slurm.conf");
    site.mount_point = text_or(keys.cgroup_mountpoint, "/sys/fs/cgroup");
    site.ignore_systemd = keys.ignore_systemd;
    site.ignore_systemd_on_failure = keys.ignore_systemd_on_failure;
#if !CGP_SLURM_SINCE(23, 11, 0)
    site.automount = keys.cgroup_automount;
#endif
#if CGP_SLURM_SINCE(23, 2, 1)
    site.enable_controllers = keys.enable_controllers;
#endif
#if CGP_SLURM_SINCE(24, 5, 0)
    site.systemd_timeout_ms = keys.systemd_timeout;
#endif
#if CGP_SLURM_SINCE(25, 5, 0)
    site.extra_controllers = text_or(keys.enable_extra_controllers);
#endif
#if CGP_SLURM_SINCE(25, 11, 0)
    site.slice = text_or(keys.cgroup_slice, "system.slice");
#endif
    return site;
}

void kill_forked_tasks(const stepd_step_rec_t *record) {
    for (const stepd_step_task_info_t *task : forked_tasks(record))
        if (task && task->pid > 0 && !task->exited)
            ::kill(task->pid, SIGKILL);
}

StepInfo read_step(stepd_step_rec_t *record, bool v2) {
    char name[64] = "";
    log_build_step_id_str(&record->step_id, name, sizeof name,
                          STEP_ID_FLAG_NO_PREFIX | STEP_ID_FLAG_NO_JOB);
    const auto task_of = [record](int32_t pid) -> std::optional<uint32_t> {
        const uint32_t offset = record->het_job_task_offset;
        for (const stepd_step_task_info_t *task : forked_tasks(record))
            if (task && task->pid == pid && !task->exited)
                return task->gtid + (offset == NO_VAL ? 0 : offset);
        return std::nullopt;
    };
    const auto any_task_exited = [record] {
        return record->task &&
               std::any_of(record->task, record->task + record->node_tasks,
                           [](const stepd_step_task_info_t *task) { return task && task->exited; });
    };
    const auto all_tasks_succeeded = [record] {
        const auto tasks = forked_tasks(record);
        return std::all_of(tasks.begin(), tasks.end(), [](const stepd_step_task_info_t *task) {
            return task && task->exited && task->estatus == 0 && !task->killed_by_cmd;
        });
    };
    return {.id = {record->uid, record->step_id.job_id, job_group(record->step_id, v2), name},
            .gid = record->gid,
            .node_tasks = record->node_tasks,
            .gatherer = read_gatherer(v2),
            .task_of = task_of,
            .any_task_exited = any_task_exited,
            .all_tasks_succeeded = all_tasks_succeeded,
            .allocation = [record] { return read_allocation(record); },
            .ending = [record] { return record->state == SLURMSTEPD_STEP_ENDING; },
            .set_oom_error = [record] { record->oom_error = true; }};
}

MemoryRequest read_memory(const cgroup_limits_t &limits) {
    MemoryRequest request{.hard = unless_unset(limits.limit_in_bytes),
                          .soft = unless_unset(limits.soft_limit_in_bytes),
                          .with_swap = unless_unset(limits.memsw_limit_in_bytes),
                          .swappiness = unless_unset(limits.swappiness)};
#if !CGP_SLURM_SINCE(23, 11, 0)
    request.kernel = unless_unset(limits.kmem_limit_in_bytes);
#endif
    return request;
}

Feature read_feature(cgroup_ctl_feature_t feature) {
#if CGP_SLURM_SINCE(25, 5, 0)
    if (feature == CG_KILL_BUTTON)
        return Feature::kill;
#endif
    return feature == CG_MEMCG_SWAP ? Feature::swap : Feature::other;
}

cgroup_acct_t *export_usage(const Usage &usage) {
    auto *result = static_cast<cgroup_acct_t *>(xmalloc(sizeof(cgroup_acct_t)));
    result->usec = usage.user_usec.value_or(NO_VAL64);
    result->ssec = usage.system_usec.value_or(NO_VAL64);
    // Slurm takes the three as absent only together.
    const uint64_t absent = usage.rss ? 0 : NO_VAL64;
    result->total_rss = usage.rss.value_or(absent);
#if CGP_SLURM_SINCE(22, 5, 1)
    result->total_vmem = usage.vmem.value_or(absent);
#endif
    result->total_pgmajfault = usage.major_faults.value_or(absent);
#if CGP_SLURM_SINCE(24, 11, 0)
    result->memory_peak = usage.peak.value_or(INFINITE64);
#endif
    return result;
}

char *export_text(const std::string &text) {
    return xstrdup(text.c_str());
}

} // namespace adapter::slurm
