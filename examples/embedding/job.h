/* The life of one job of the example scheduler: place, confine, launch, account, clean up. */
#ifndef JOB_H
#define JOB_H

#include <cgplugin/cgplugin.h>

struct node {
    cgp_context *context;
    cgp_group *root;
    cgp_limits *room; /* the root's own limits: jobs are placed within its CPUs */
    cgp_ledger *ledger;
    cgp_watch *watch;
};

struct job {
    char name[64];
    char command[1024];
    uint64_t cpus;
    uint64_t memory_bytes;
    cgp_group *group; /* set while it runs */
    int32_t pid;
};

int node_open(struct node *node, cgp_error **error);
void node_close(struct node *node);

/* CGP_E_BUSY if other jobs hold the CPUs. After any failure nothing of the job is left. */
int job_start(struct node *node, struct job *job, uint64_t tag, cgp_error **error);
/* Kills what is left of a running job, prints its account and frees its CPUs. */
int job_finish(struct node *node, struct job *job, cgp_error **error);

#endif
