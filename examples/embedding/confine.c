/* Runs one command under a memory limit, and says what it used and what hit it.
 *
 *     cc confine.c $(pkg-config --cflags --libs cgplugin) -o confine
 *     ./confine 64M dd if=/dev/zero of=/dev/null bs=256M count=1
 */
#include <cgplugin/cgplugin.h>

#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OWN_FAILURE = 125 };

static int complain(cgp_error *error) {
    fprintf(stderr, "confine: %s\n", cgp_error_message(error));
    cgp_error_free(error);
    return OWN_FAILURE;
}

/* Either the group exists with its limit, or nothing was made. */
static int create_group(cgp_group *root, const char *memory, cgp_group **group, cgp_error **error) {
    char name[32];
    snprintf(name, sizeof name, "confine-%d", (int)getpid());
    cgp_limits *limits = NULL;
    int failed = cgp_limits_new(&limits, error) ||
                 cgp_limits_set_text(limits, CGP_LIMIT_MEMORY_MAX_BYTES, 0, memory, error) ||
                 cgp_limits_set(limits, CGP_LIMIT_SWAP_MAX_BYTES, 0, 0, error);
    cgp_group_options options = {.size = sizeof options, .limits = limits};
    failed = failed || cgp_group_create(root, name, &options, group, error);
    cgp_limits_free(limits);
    return failed;
}

static int run(cgp_group *group, char **command) {
    cgp_error *error = NULL;
    cgp_spawn_options options = {.size = sizeof options, .flags = CGP_SPAWN_SEARCH_PATH};
    int32_t pid = 0;
    int status = 0;
    if (cgp_group_spawn(group, (const char *const *)command, &options, &pid, &error))
        return complain(error);
    if (waitpid(pid, &status, 0) < 0) {
        perror("confine: waitpid");
        return OWN_FAILURE;
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static void report(const cgp_outcome *outcome) {
    const cgp_verdict *verdict = cgp_outcome_verdict(outcome);
    uint64_t peak = 0;
    printf("%s: %s\n", cgp_verdict_name(verdict), cgp_verdict_sentence(verdict));
    if (cgp_stats_get(cgp_outcome_stats(outcome), CGP_STAT_MEMORY_PEAK_BYTES, &peak) == CGP_OK)
        printf("peak: %" PRIu64 " bytes\n", peak);
}

int main(int argc, char **argv) {
    if (argc < 3) {
        fprintf(stderr, "usage: confine MEMORY COMMAND...\n");
        return OWN_FAILURE;
    }
    cgp_error *error = NULL;
    cgp_context *context = NULL;
    cgp_group *root = NULL;
    cgp_group *group = NULL;
    cgp_outcome *outcome = NULL;
    cgp_context_options options = {.size = sizeof options,
                                   .flags = CGP_CONTEXT_TEMPORARY,
                                   .required_controllers = CGP_CONTROLLER_MEMORY};
    int status = 0;
    if (cgp_context_open(&options, &context, &error) || cgp_context_root(context, &root, &error) ||
        create_group(root, argv[1], &group, &error)) {
        status = complain(error);
    } else {
        status = run(group, argv + 2);
        /* Kills what the command left running, takes the final figures and removes the group. */
        if (cgp_group_destroy(group, NULL, &outcome, &error))
            status = complain(error);
        else
            report(outcome);
    }
    cgp_outcome_free(outcome);
    cgp_group_close(group);
    cgp_group_close(root);
    cgp_context_close(context);
    return status;
}
