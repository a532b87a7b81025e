/* Loads the library at run time, as a daemon does that must also start where it is not installed,
 * and shows the limits that apply to a process: ./dlopen_client [PID]
 */
#include <cgplugin/cgplugin.h>

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The header gives the types; nothing is linked. */
static struct {
    __typeof__(cgp_version) *version;
    __typeof__(cgp_error_message) *error_message;
    __typeof__(cgp_error_free) *error_free;
    __typeof__(cgp_context_open) *context_open;
    __typeof__(cgp_context_close) *context_close;
    __typeof__(cgp_context_find) *context_find;
    __typeof__(cgp_group_name) *group_name;
    __typeof__(cgp_group_limits) *group_limits;
    __typeof__(cgp_group_close) *group_close;
    __typeof__(cgp_limits_new) *limits_new;
    __typeof__(cgp_limits_get) *limits_get;
    __typeof__(cgp_limits_free) *limits_free;
    __typeof__(cgp_limit_name) *limit_name;
} cgp;

#define LOAD(name) (*(void **)&cgp.name = dlsym(library, "cgp_" #name))

static int load_functions(void *library) {
    return LOAD(version) && LOAD(error_message) && LOAD(error_free) && LOAD(context_open) &&
           LOAD(context_close) && LOAD(context_find) && LOAD(group_name) && LOAD(group_limits) &&
           LOAD(group_close) && LOAD(limits_new) && LOAD(limits_get) && LOAD(limits_free) &&
           LOAD(limit_name);
}

static int show_limits(int32_t pid) {
    cgp_context_options options = {.size = sizeof options,
                                   .root = CGP_ROOT_PATH,
                                   .path = "/",
                                   .flags = CGP_CONTEXT_READ_ONLY,
                                   .controllers = CGP_CONTROLLER_MEMORY | CGP_CONTROLLER_PIDS};
    const uint32_t keys[] = {CGP_LIMIT_MEMORY_MAX_BYTES, CGP_LIMIT_PIDS_MAX};
    cgp_context *context = NULL;
    cgp_group *group = NULL;
    cgp_limits *limits = NULL;
    cgp_error *error = NULL;
    int failed = cgp.context_open(&options, &context, &error) ||
                 cgp.context_find(context, pid, &group, &error) ||
                 cgp.limits_new(&limits, &error) || cgp.group_limits(group, 0, limits, &error);
    if (failed)
        fprintf(stderr, "dlopen_client: %s\n", cgp.error_message(error));
    else
        printf("libcgplugin %s: process %d is in /%s\n", cgp.version(), pid, cgp.group_name(group));
    for (size_t i = 0; !failed && i < sizeof keys / sizeof *keys; i++) {
        uint64_t value = 0;
        if (cgp.limits_get(limits, keys[i], 0, &value) == CGP_OK && value != CGP_UNLIMITED)
            printf("%s = %" PRIu64 "\n", cgp.limit_name(keys[i]), value);
    }
    cgp.error_free(error);
    cgp.limits_free(limits);
    cgp.group_close(group);
    cgp.context_close(context);
    return failed;
}

int main(int argc, char **argv) {
    char *end = NULL;
    long pid = argc > 1 ? strtol(argv[1], &end, 10) : getpid();
    if (argc > 2 || (end && *end) || pid < 1 || pid > INT32_MAX) {
        fprintf(stderr, "usage: dlopen_client [PID]\n");
        return 2;
    }
    void *library = dlopen("libcgplugin.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library || !load_functions(library)) {
        fprintf(stderr, "dlopen_client: %s\n", dlerror());
        return 1;
    }
    int failed = show_limits((int32_t)pid);
    dlclose(library);
    return failed;
}
