/* bench_bare_run WORD...: the floor of `cgplugin run -- true`, as bare system calls in a program
 * that loads the library. A word that starts with a slash names the group's parent in one
 * hierarchy. After it, FILE=VALUE is written before the command, and FILE is read after it.
 *
 * Built as bench_bare_scope, it first asks systemd for a scope, which a parent that ends with a
 * slash then stands for. */
#define _GNU_SOURCE
#include <cgplugin/cgplugin.h>

#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int must(long result, const char *what) {
    if (result < 0) {
        perror(what);
        exit(1);
    }
    return (int)result;
}

static void write_in(int directory, const char *name, const char *text) {
    const int fd = must(openat(directory, name, O_WRONLY), name);
    must(write(fd, text, strlen(text)), name);
    close(fd);
}

#ifdef WITH_SCOPE
#include <systemd/sd-bus.h>

/* That of its own start is the only job that ends in a guest at rest. */
static void start_scope(const char *name) {
    const char *service = "org.freedesktop.systemd1";
    const char *object = "/org/freedesktop/systemd1";
    const char *manager = "org.freedesktop.systemd1.Manager";
    sd_bus *bus = NULL;
    must(sd_bus_open_system(&bus), "D-Bus");
    /* Whether a scope is needed at all, and which limits of the caller's it would lift. */
    sd_bus_message *reply = NULL;
    const char *unit = NULL;
    int delegated = 0;
    uint64_t usual_tasks_max = 0;
    must(sd_bus_call_method(bus, service, object, manager, "GetUnitByPID", NULL, &reply, "u", 0),
         "GetUnitByPID");
    must(sd_bus_message_read(reply, "o", &unit), "GetUnitByPID");
    must(sd_bus_get_property_trivial(bus, service, unit, "org.freedesktop.systemd1.Scope",
                                     "Delegate", NULL, 'b', &delegated),
         "Delegate");
    must(sd_bus_get_property_trivial(bus, service, object, manager, "DefaultTasksMax", NULL, 't',
                                     &usual_tasks_max),
         "DefaultTasksMax");

    must(sd_bus_match_signal_async(bus, NULL, service, object, manager, "JobRemoved", NULL, NULL,
                                   NULL),
         "AddMatch");
    must(sd_bus_call_method(bus, service, object, manager, "StartTransientUnit", NULL, NULL,
                            "ssa(sv)a(sa(sv))", name, "fail", 2, "Delegate", "b", 1, "PIDs", "au",
                            1, 0, 0),
         "StartTransientUnit");
    for (sd_bus_message *message = NULL;
         message == NULL || !sd_bus_message_is_signal(message, manager, "JobRemoved");)
        if (must(sd_bus_process(bus, &message), "JobRemoved") == 0)
            must(sd_bus_wait(bus, UINT64_MAX), "JobRemoved");
}
#endif

struct group {
    int parent, directory, v2;
    char **words;
};

static struct group make_group(char **words, const char *scope) {
    char path[256];
    const int in_scope = words[0][strlen(words[0]) - 1] == '/';
    snprintf(path, sizeof path, "%s%s", words[0], in_scope ? scope : "");
    struct group group = {.parent = must(open(path, O_DIRECTORY), path), .words = words + 1};
    group.v2 = faccessat(group.parent, "cgroup.controllers", F_OK, 0) == 0;
    if (in_scope && group.v2) {
        must(mkdirat(group.parent, "leaf", 0755), "leaf");
        write_in(group.parent, "leaf/cgroup.procs", "0");
        write_in(group.parent, "cgroup.subtree_control", "+memory +pids +io");
    }
    must(mkdirat(group.parent, "job", 0755), path);
    group.directory = must(openat(group.parent, "job", O_DIRECTORY), path);
    for (char **word = group.words; *word != NULL && **word != '/'; ++word)
        if (strchr(*word, '=') != NULL)
            write_in(group.directory, strtok(strdupa(*word), "="), strchr(*word, '=') + 1);
    return group;
}

static void run_true(const struct group *groups, int count) {
    struct clone_args how = {.exit_signal = SIGCHLD};
    if (groups[0].v2) {
        how.flags = CLONE_INTO_CGROUP;
        how.cgroup = groups[0].directory;
    }
    const pid_t command = must(syscall(SYS_clone3, &how, sizeof how), "clone3");
    if (command == 0) {
        for (int i = 0; i < count && !groups[0].v2; ++i)
            write_in(groups[i].directory, "tasks", "0");
        must(execlp("true", "true", NULL), "true");
    }
    /* `run` keeps two, to end the command if it is killed and to pass each signal on once. */
    pid_t helpers[2];
    for (int i = 0; i < 2; ++i)
        if ((helpers[i] = must(fork(), "fork")) == 0)
            pause();
    int status = 0;
    waitpid(command, &status, 0);
    for (int i = 0; i < 2; ++i) {
        kill(helpers[i], SIGKILL);
        waitpid(helpers[i], NULL, 0);
    }
    if (status != 0)
        exit(1);
}

static void end_group(const struct group *group) {
    for (char **word = group->words; *word != NULL && **word != '/'; ++word) {
        static char text[8192];
        if (strchr(*word, '=') == NULL)
            must(read(must(openat(group->directory, *word, O_RDONLY), *word), text, sizeof text),
                 *word);
    }
    must(unlinkat(group->parent, "job", AT_REMOVEDIR), "rmdir");
}

int main(int argc, char **argv) {
    enum { most = 8 };
    if (argc < 2 || argv[1][0] != '/') {
        fprintf(stderr, "usage: %s /PARENT [FILE[=VALUE]]... (libcgplugin %s)\n", argv[0],
                cgp_version());
        return 2;
    }
    char scope[32] = "";
#ifdef WITH_SCOPE
    snprintf(scope, sizeof scope, "bare-%d.scope", getpid());
    start_scope(scope);
#endif
    struct group groups[most];
    int count = 0;
    for (char **word = argv + 1; *word != NULL && count < most; ++word)
        if (**word == '/')
            groups[count++] = make_group(word, scope);
    run_true(groups, count);
    for (int i = 0; i < count; ++i)
        end_group(&groups[i]);
    return 0;
}
