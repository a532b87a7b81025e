#include "job.h"

#include <stdio.h>
#include <sys/wait.h>

int node_open(struct node *node, cgp_error **error) {
    cgp_context_options context = {.size = sizeof context,
                                   .flags = CGP_CONTEXT_TEMPORARY,
                                   .required_controllers =
                                       CGP_CONTROLLER_MEMORY | CGP_CONTROLLER_CPUSET};
    /* With a `path` and a `parent`, the ledger would outlive a restart of the scheduler. */
    cgp_ledger_options ledger = {.size = sizeof ledger};
    return cgp_context_open(&context, &node->context, error) ||
           cgp_context_root(node->context, &node->root, error) ||
           cgp_limits_new(&node->room, error) ||
           cgp_group_limits(node->root, 0, node->room, error) ||
           cgp_ledger_open(&ledger, &node->ledger, error) || cgp_watch_new(&node->watch, error);
}

void node_close(struct node *node) {
    cgp_watch_free(node->watch);
    cgp_ledger_close(node->ledger);
    cgp_limits_free(node->room);
    cgp_group_close(node->root);
    cgp_context_close(node->context);
}

static int place(struct node *node, const struct job *job, cgp_placement **placement,
                 cgp_error **error) {
    cgp_place_options options = {.size = sizeof options,
                                 .threads = CGP_THREADS_EACH,
                                 .cpus = cgp_limits_get_list(node->room, CGP_LIMIT_CPUS),
                                 .mems = cgp_limits_get_list(node->room, CGP_LIMIT_MEMS)};
    cgp_request *request = NULL;
    int result = cgp_request_new(&request, error);
    if (result == CGP_OK)
        result = cgp_request_add(request, CGP_NODE_ANY, CGP_RESOURCE_CPUS, job->cpus, error);
    if (result == CGP_OK)
        result = cgp_request_add(request, CGP_NODE_ANY, CGP_RESOURCE_MEMORY_BYTES,
                                 job->memory_bytes, error);
    if (result == CGP_OK)
        result = cgp_ledger_place(node->ledger, job->name, request, &options, placement, error);
    cgp_request_free(request);
    return result;
}

static int confine(struct node *node, struct job *job, const cgp_placement *placement,
                   cgp_error **error) {
    cgp_limits *limits = NULL;
    int failed =
        cgp_limits_new(&limits, error) ||
        cgp_limits_set(limits, CGP_LIMIT_MEMORY_MAX_BYTES, 0, job->memory_bytes, error) ||
        cgp_limits_set(limits, CGP_LIMIT_SWAP_MAX_BYTES, 0, 0, error) ||
        cgp_limits_set_text(limits, CGP_LIMIT_CPUS, 0, cgp_placement_cpus(placement), error) ||
        cgp_limits_set_text(limits, CGP_LIMIT_MEMS, 0, cgp_placement_mems(placement), error);
    cgp_group_options options = {.size = sizeof options, .limits = limits};
    failed = failed || cgp_group_create(node->root, job->name, &options, &job->group, error);
    cgp_limits_free(limits);
    return failed;
}

static int launch(struct node *node, struct job *job, uint64_t tag, cgp_error **error) {
    const char *const argv[] = {"/bin/sh", "-c", job->command, NULL};
    cgp_spawn_options spawn = {.size = sizeof spawn, .flags = CGP_SPAWN_NEW_SESSION};
    cgp_watch_options watch = {.size = sizeof watch, .events = CGP_EVENT_OOM | CGP_EVENT_EMPTY};
    /* In this order, because a group that is empty when it is added is reported at once. */
    return cgp_group_spawn(job->group, argv, &spawn, &job->pid, error) ||
           cgp_watch_add(node->watch, job->group, tag, &watch, error);
}

/* The outcome may be NULL. Returns the library's result, and the job's wait status in `status`. */
static int clean_up(struct node *node, struct job *job, cgp_outcome **outcome, int *status,
                    cgp_error **error) {
    int result = job->group ? cgp_group_destroy(job->group, NULL, outcome, error) : CGP_OK;
    cgp_group_close(job->group);
    job->group = NULL;
    /* Processes that would not die keep their CPUs, and cannot be waited for. */
    if (result != CGP_OK)
        return result;
    if (job->pid > 0)
        waitpid(job->pid, status, 0);
    return cgp_ledger_release(node->ledger, job->name, error);
}

int job_start(struct node *node, struct job *job, uint64_t tag, cgp_error **error) {
    cgp_placement *placement = NULL;
    int result = place(node, job, &placement, error);
    if (result != CGP_OK)
        return result;
    if (confine(node, job, placement, error) || launch(node, job, tag, error)) {
        clean_up(node, job, NULL, NULL, NULL);
        result = CGP_E_SYSTEM;
    } else {
        printf("%s: started on CPUs %s\n", job->name, cgp_placement_cpus(placement));
    }
    cgp_placement_free(placement);
    return result;
}

static void print_account(const struct job *job, const cgp_outcome *outcome, int status) {
    const cgp_stats *stats = cgp_outcome_stats(outcome);
    const cgp_verdict *verdict = cgp_outcome_verdict(outcome);
    char cpu[32] = "unknown";
    char peak[32] = "unknown";
    uint64_t value = 0;
    if (cgp_stats_get(stats, CGP_STAT_CPU_USAGE_USEC, &value) == CGP_OK)
        snprintf(cpu, sizeof cpu, "%.2f s", (double)value / 1e6);
    if (cgp_stats_get(stats, CGP_STAT_MEMORY_OWN_PEAK_BYTES, &value) == CGP_OK)
        cgp_size_format(value, peak, sizeof peak);
    printf("%s: ended with status %d, CPU time %s, own memory peak %s, verdict %s. %s\n", job->name,
           WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), cpu, peak,
           cgp_verdict_name(verdict), cgp_verdict_sentence(verdict));
}

int job_finish(struct node *node, struct job *job, cgp_error **error) {
    cgp_outcome *outcome = NULL;
    int status = 0;
    int result = clean_up(node, job, &outcome, &status, error);
    if (result == CGP_OK)
        print_account(job, outcome, status);
    cgp_outcome_free(outcome);
    return result;
}
