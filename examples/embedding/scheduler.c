/* A first-come, first-served scheduler for one node: ./scheduler <jobs.txt
 *
 * A line of input is "NAME CPUS MEMORY SHELL-COMMAND". Each job gets CPUs of its own, waits while
 * others hold them, and ends with its last process. SIGINT or SIGTERM ends all jobs.
 */
#include "job.h"

#include <ctype.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum { MAX_JOBS = 1000 };

struct queue {
    struct job jobs[MAX_JOBS]; /* a job's index is its tag in the watch */
    size_t count;
    size_t next;
    size_t running;
    int failed;
};

static void complain(struct queue *queue, const char *subject, cgp_error *error) {
    fprintf(stderr, "%s: %s\n", subject, cgp_error_message(error));
    cgp_error_free(error);
    queue->failed = 1;
}

static int parse_job(const char *line, struct job *job) {
    char cpus[16];
    char memory[32];
    char *end = NULL;
    int name_length = 0;
    if (sscanf(line, "%63s%n %15s %31s %1023[^\r\n]", job->name, &name_length, cpus, memory,
               job->command) != 4 ||
        !isspace((unsigned char)line[name_length]) || !isdigit((unsigned char)cpus[0]))
        return 0;
    job->cpus = strtoull(cpus, &end, 10);
    return *end == '\0' && cgp_size_parse(memory, &job->memory_bytes, NULL) == CGP_OK;
}

static int read_jobs(struct queue *queue) {
    char line[sizeof queue->jobs->command];
    for (int number = 1; fgets(line, sizeof line, stdin); number++) {
        const char *problem = NULL;
        const char *text = strncmp(line, "\xEF\xBB\xBF", 3) == 0 ? line + 3 : line; /* a BOM */
        const char first = text[strspn(text, " \t\r\n")];
        if (!strchr(line, '\n') && !feof(stdin))
            problem = "it is too long";
        else if (first == '#' || first == '\0')
            continue;
        else if (queue->count == MAX_JOBS)
            problem = "there are too many jobs";
        else if (!parse_job(text, &queue->jobs[queue->count++]))
            problem = "expected NAME CPUS MEMORY COMMAND, as in \"build 2 1G make\"";
        if (problem) {
            fprintf(stderr, "scheduler: line %d: %s\n", number, problem);
            return 0;
        }
    }
    return 1;
}

static void start_what_fits(struct node *node, struct queue *queue) {
    for (; queue->next < queue->count; queue->next++) {
        struct job *job = &queue->jobs[queue->next];
        cgp_error *error = NULL;
        int result = job_start(node, job, queue->next, &error);
        if (result == CGP_E_BUSY && queue->running > 0) {
            cgp_error_free(error);
            return;
        }
        if (result == CGP_OK)
            queue->running++;
        else
            complain(queue, job->name, error);
    }
}

static void finish(struct node *node, struct queue *queue, size_t index) {
    struct job *job = &queue->jobs[index];
    if (!job->group)
        return;
    queue->running--;
    cgp_error *error = NULL;
    if (job_finish(node, job, &error) != CGP_OK)
        complain(queue, job->name, error);
}

/* Returns 0 if the watch itself has failed. */
static int handle_events(struct node *node, struct queue *queue) {
    cgp_event event = {.size = sizeof event};
    cgp_error *error = NULL;
    int result = CGP_OK;
    while ((result = cgp_watch_read(node->watch, &event, &error)) == CGP_OK) {
        if (event.type == CGP_EVENT_OOM)
            printf("%s: a process was killed for lack of memory\n", queue->jobs[event.tag].name);
        else
            finish(node, queue, event.tag); /* empty, or removed by somebody else */
    }
    if (result != CGP_E_ABSENT)
        complain(queue, "scheduler", error);
    return result == CGP_E_ABSENT;
}

static void schedule(struct node *node, struct queue *queue, int signals) {
    struct pollfd sources[] = {{.fd = cgp_watch_fd(node->watch), .events = POLLIN},
                               {.fd = signals, .events = POLLIN}};
    for (start_what_fits(node, queue); queue->running > 0; start_what_fits(node, queue)) {
        if ((poll(sources, 2, -1) < 0 && errno != EINTR) || sources[1].revents ||
            !handle_events(node, queue)) {
            queue->failed = 1;
            break;
        }
    }
    for (size_t index = 0; index < queue->next; index++)
        finish(node, queue, index);
}

/* Jobs do not inherit the blocked signals: cgp_group_spawn unblocks them. */
static int open_signals(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_CLOEXEC);
}

int main(void) {
    static struct queue queue;
    struct node node = {0};
    cgp_error *error = NULL;
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (!read_jobs(&queue))
        return 2;
    int signals = open_signals();
    if (signals < 0) {
        perror("scheduler: signalfd");
        return 1;
    }
    if (node_open(&node, &error))
        complain(&queue, "scheduler", error);
    else
        schedule(&node, &queue, signals);
    node_close(&node);
    close(signals);
    return queue.failed;
}
