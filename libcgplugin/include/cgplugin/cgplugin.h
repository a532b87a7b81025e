/* libcgplugin: confine and account batch jobs with Linux cgroups, v1 and v2.
 *
 * This header is the API reference. It is C99 and C++, and needs no macro, so any FFI can call it.
 *
 * Results   A call that can fail returns 0 or a negative CGP_E_* category. If its last argument
 *           is not NULL, a failure also stores an error there, which the caller frees. Other
 *           output arguments are written only on success, unless the call says otherwise.
 * Options   An options struct starts with its size. Zero it, set `size` to its sizeof, and set
 *           what you need: zero is always the default, and NULL stands for all defaults. A struct
 *           from a newer header is accepted as long as the fields unknown here are zero.
 * Memory    Every *_free and *_close accepts NULL. Arrays and strings returned through an output
 *           argument go to cgp_free. A `const char *` result lives as long as its object.
 * Threads   Contexts and groups may be shared between threads. Other objects belong to one thread
 *           at a time. The library never exits, prints, starts a thread, installs a signal handler
 *           or changes the environment, and its descriptors are close-on-exec.
 * Timeouts  In milliseconds; 0 means the context's timeout.
 */
#ifndef CGPLUGIN_CGPLUGIN_H
#define CGPLUGIN_CGPLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct cgp_error cgp_error;
typedef struct cgp_context cgp_context;
typedef struct cgp_group cgp_group;
typedef struct cgp_limits cgp_limits;
typedef struct cgp_devices cgp_devices;
typedef struct cgp_entry cgp_entry;
typedef struct cgp_stats cgp_stats;
typedef struct cgp_verdict cgp_verdict;
typedef struct cgp_outcome cgp_outcome;
typedef struct cgp_watch cgp_watch;

/* The library's version, "MAJOR.MINOR.PATCH". */
const char *cgp_version(void);
void cgp_free(void *memory);

/* ---- Errors ---------------------------------------------------------------------------------- */

enum {
    CGP_OK = 0,
    CGP_E_INVALID = -1,       /* bad input; nothing was changed */
    CGP_E_UNSUPPORTED = -2,   /* this kernel or cgroup version cannot do it */
    CGP_E_NOT_DELEGATED = -3, /* the cgroup or the controller is not ours to use */
    CGP_E_EXISTS = -4,
    CGP_E_BUSY = -5,
    CGP_E_GONE = -6, /* no such group or process, or not any more */
    CGP_E_TIMED_OUT = -7,
    CGP_E_SYSTEM = -8,
    CGP_E_ABSENT = -9, /* from getters: there is no such value */
    CGP_E_EXEC = -10   /* a job's program, or a vendor's tool, could not be executed */
};

int cgp_error_code(const cgp_error *error);
/* The errno behind the error, or 0. */
int cgp_error_errno(const cgp_error *error);
/* One line with everything: what failed, where, why, and what to do. */
const char *cgp_error_message(const cgp_error *error);
/* Parts of the message; "" where one does not apply. */
const char *cgp_error_path(const cgp_error *error);
const char *cgp_error_value(const cgp_error *error);
const char *cgp_error_advice(const cgp_error *error);
void cgp_error_free(cgp_error *error);

/* ---- Text ------------------------------------------------------------------------------------ */

/* Reads "64M", "1.5GB", "256mb", "1 GiB" or "0B". Units are binary and a fraction of a byte is
 * dropped. Negative sizes, and those of 8 EiB or more, are refused. */
int cgp_size_parse(const char *text, uint64_t *bytes, cgp_error **error);
/* Writes a size for people, rounded: "1.5 GiB". 16 bytes are always enough. */
int cgp_size_format(uint64_t bytes, char *buffer, size_t buffer_size);
/* Reads a list such as "0-3,8" into sorted, distinct ids. Ids go up to 65535. */
int cgp_ids_parse(const char *text, uint32_t **ids, size_t *count, cgp_error **error);
int cgp_ids_format(const uint32_t *ids, size_t count, char **text, cgp_error **error);

/* ---- Context: the root that the library works below ------------------------------------------ */

enum { CGP_HIERARCHY_V1 = 1, CGP_HIERARCHY_V2 = 2, CGP_HIERARCHY_HYBRID = 3 };

/* Each controller is used where it is mounted. On v2, CPUACCT, DEVICES and FREEZER are built in. */
enum {
    CGP_CONTROLLER_MEMORY = 1 << 0,
    CGP_CONTROLLER_CPU = 1 << 1,
    CGP_CONTROLLER_CPUACCT = 1 << 2,
    CGP_CONTROLLER_CPUSET = 1 << 3,
    CGP_CONTROLLER_PIDS = 1 << 4,
    CGP_CONTROLLER_IO = 1 << 5, /* blkio on v1 */
    CGP_CONTROLLER_HUGETLB = 1 << 6,
    CGP_CONTROLLER_DEVICES = 1 << 7,
    CGP_CONTROLLER_FREEZER = 1 << 8,
    CGP_CONTROLLER_UNIFIED = 1 << 9, /* the v2 hierarchy itself: gives a hybrid host PSI */
    CGP_CONTROLLERS_DEFAULT = (1 << 10) - 1,
    /* Membership and raw access only. */
    CGP_CONTROLLER_SYSTEMD = 1 << 10, /* v1's name=systemd; implied by CGP_ROOT_UNIT */
    CGP_CONTROLLER_RDMA = 1 << 11,
    CGP_CONTROLLER_MISC = 1 << 12,
    CGP_CONTROLLER_NET_CLS = 1 << 13,
    CGP_CONTROLLER_NET_PRIO = 1 << 14,
    CGP_CONTROLLER_PERF_EVENT = 1 << 15
};
/* "memory" for CGP_CONTROLLER_MEMORY, and so on; NULL for anything but one known bit. */
const char *cgp_controller_name(uint32_t controller);

/* What only some kernels have, and what happens without it. */
enum {
    CGP_FEATURE_KILL = 1 << 0,         /* cgroup.kill; else freeze, signal, thaw */
    CGP_FEATURE_MEMORY_PEAK = 1 << 1,  /* else the charged peak is sampled */
    CGP_FEATURE_CLONE_INTO = 1 << 2,   /* CLONE_INTO_CGROUP; else fork and enter */
    CGP_FEATURE_BPF_REPLACE = 1 << 3,  /* else attach the new filter, then detach the old */
    CGP_FEATURE_FREEZE = 1 << 4,       /* else no freezing, and killing repeats until empty */
    CGP_FEATURE_SWAP = 1 << 5,         /* swap accounting; else no swap limit or statistic */
    CGP_FEATURE_PRESSURE = 1 << 6,     /* PSI; else no pressure statistic or event */
    CGP_FEATURE_LOCAL_EVENTS = 1 << 7, /* memory.events.local; else the subtree is summed */
    CGP_FEATURE_RECLAIM = 1 << 8,      /* memory.reclaim; else memory.high or force_empty */
    CGP_FEATURE_PIDS_PEAK = 1 << 9,    /* else the peak of processes is sampled */
    /* Only to mask: cgp_context_check_probe asks for it. Else the own and resident peaks are upper
     * bounds. */
    CGP_FEATURE_MEMORY_PROBE = 1 << 10
};

enum {
    /* The caller's own cgroup, if systemd has delegated it or does not run; else a new scope in the
       caller's slice, which holds the caller and ends with it. CGP_E_NOT_DELEGATED if that would
       take the caller out of a limit. */
    CGP_ROOT_AUTO = 0,
    /* The caller's own cgroup. On v2 it must hold no other process. */
    CGP_ROOT_SELF = 1,
    /* `path`: as in /proc/PID/cgroup, or under a cgroup mount. On v1, in each hierarchy. */
    CGP_ROOT_PATH = 2,
    /* The delegated systemd unit `unit`, started unless it runs already: on the system bus for
     * root, else on the user's. NAME.scope holds the caller, or a keeper with CGP_CONTEXT_KEEPER.
     * NAME.service needs no process, and stays until it is stopped. */
    CGP_ROOT_UNIT = 3
};

enum {
    /* Make the directories of `path` that are missing. */
    CGP_CONTEXT_CREATE = 1 << 0,
    /* Enable controllers in the root's existing ancestors too. Otherwise those are left alone,
     * except for hugetlb, rdma and misc, which systemd never enables, and for v1 cpuset lists that
     * are empty or have lost a CPU to hotplug. */
    CGP_CONTEXT_ENABLE_ANCESTORS = 1 << 1,
    /* Keep the scope alive with a sleeping process, and leave the caller where it is. */
    CGP_CONTEXT_KEEPER = 1 << 2,
    /* Only look: needs no privilege, moves nothing, and refuses every call that would write. */
    CGP_CONTEXT_READ_ONLY = 1 << 3,
    /* When the last handle closes and no group is left, undo what opening did: move the caller
     * back, and remove its leaf and any directories made for the root. Of several such contexts on
     * one root, the last to close does. */
    CGP_CONTEXT_TEMPORARY = 1 << 4,
    /* Store sampled peaks on the group itself, for callers that are a new process each time. */
    CGP_CONTEXT_SHARE_PEAKS = 1 << 5,
    /* Keep the memory probe loaded for as long as the root exists, for a scheduler whose processes
     * come and go. Otherwise it stays only while a context or a group uses it. */
    CGP_CONTEXT_KEEP_PROBE = 1 << 6
};

typedef struct cgp_context_options {
    uint32_t size;
    uint32_t root;                 /* CGP_ROOT_* */
    uint32_t flags;                /* CGP_CONTEXT_* */
    uint32_t controllers;          /* used where available; 0: CGP_CONTROLLERS_DEFAULT */
    uint32_t required_controllers; /* used, and an error if not available */
    uint32_t masked_features;      /* CGP_FEATURE_* to do without, though the kernel has them */
    uint32_t timeout_ms;           /* for systemd, the lock and other waits; 0: 30 s */
    uint32_t descriptor_budget;    /* most that groups keep open; 0: a quarter of RLIMIT_NOFILE */
    const char *path;              /* for CGP_ROOT_PATH */
    const char *unit;              /* for CGP_ROOT_UNIT */
    const char *slice;             /* the unit's slice, "-.slice" for the top; NULL: systemd's */
    /* v2 allows no process in a root with groups, so the caller that is there moves to this
     * child, as do the processes of a CGP_ROOT_UNIT. No other is moved. NULL: "supervisor". */
    const char *leaf;
    const char *mount_point; /* use only mounts at or below this; NULL: any */
} cgp_context_options;

int cgp_context_open(const cgp_context_options *options, cgp_context **context, cgp_error **error);
/* Groups that are still open stay usable. */
void cgp_context_close(cgp_context *context);
/* This host's CGP_HIERARCHY_*, without opening a context. */
int cgp_host_hierarchy(uint32_t *hierarchy, cgp_error **error);
uint32_t cgp_context_hierarchy(const cgp_context *context);
/* The controllers in use, and those of them that are on v2. */
uint32_t cgp_context_controllers(const cgp_context *context);
uint32_t cgp_context_v2_controllers(const cgp_context *context);
int cgp_context_features(cgp_context *context, uint32_t *features, cgp_error **error);
/* Succeeds if new groups get exact memory peaks, else the error says why not. It loads the probe
 * unless the node has it, as making a group does. Since 1.1. */
int cgp_context_check_probe(cgp_context *context, cgp_error **error);
/* The root as a group. It cannot be frozen, signalled or destroyed. */
int cgp_context_root(cgp_context *context, cgp_group **root, cgp_error **error);
/* The deepest group below the root that holds `pid`; CGP_E_GONE if none does. */
int cgp_context_find(cgp_context *context, int32_t pid, cgp_group **group, cgp_error **error);

/* Creating and removing take the root's lock themselves. Hold it to make several calls one step,
 * such as "make the job's group if it is missing, then my step in it". It excludes other threads
 * and processes, nests, dies with its holder, and is released by the thread that took it. */
int cgp_context_lock(cgp_context *context, uint32_t timeout_ms, cgp_error **error);
void cgp_context_unlock(cgp_context *context);

/* ---- Limits ---------------------------------------------------------------------------------- */

/* A limit is unchanged (not in the set), unlimited (the kernel's default) or a value. */
enum {
    CGP_LIMIT_MEMORY_MAX_BYTES = 1,
    CGP_LIMIT_MEMORY_HIGH_BYTES = 2, /* throttles above this; v2 only */
    CGP_LIMIT_MEMORY_LOW_BYTES = 3,  /* protects; v1's soft limit, which new kernels ignore */
    CGP_LIMIT_SWAP_MAX_BYTES = 4,    /* swap alone; on v1 it needs a memory limit */
    CGP_LIMIT_SWAPPINESS = 5,        /* 0 to 200; v1 only */
    CGP_LIMIT_OOM_KILL_ALL = 6,      /* 0 or 1; on v1 only while a watch for OOM is read */
    CGP_LIMIT_CPUS = 7,              /* a list, within the parent's */
    CGP_LIMIT_MEMS = 8,              /* a list, within the parent's */
    CGP_LIMIT_CPU_WEIGHT = 9,        /* 1 to 10000; 100 is the default, and 1024 shares on v1 */
    CGP_LIMIT_CPU_QUOTA_USEC = 10,   /* per period; 1000 or more */
    CGP_LIMIT_CPU_PERIOD_USEC = 11,  /* 1000 to 1000000 */
    CGP_LIMIT_PIDS_MAX = 12,
    CGP_LIMIT_HUGETLB_MAX_BYTES = 13, /* qualifier: the page size in bytes */
    CGP_LIMIT_IO_WEIGHT = 14,         /* 1 to 10000; needs a disk under BFQ or the io.cost model */
    CGP_LIMIT_IO_READ_BPS = 15,       /* qualifier of these four: a disk, major * 2^32 + minor */
    CGP_LIMIT_IO_WRITE_BPS = 16,
    CGP_LIMIT_IO_READ_IOPS = 17,
    CGP_LIMIT_IO_WRITE_IOPS = 18
};
/* All 64 bits set. */
#define CGP_UNLIMITED UINT64_MAX

/* "memory_max_bytes", and so on. Keys count from 1; NULL past the last. */
const char *cgp_limit_name(uint32_t key);

int cgp_limits_new(cgp_limits **limits, cgp_error **error);
void cgp_limits_free(cgp_limits *limits);
/* `qualifier` is 0 unless the key names one. List keys take only CGP_UNLIMITED here. */
int cgp_limits_set(cgp_limits *limits, uint32_t key, uint64_t qualifier, uint64_t value,
                   cgp_error **error);
/* Sets any key from what a person types: a size, a number, a list, "max" or "unlimited". */
int cgp_limits_set_text(cgp_limits *limits, uint32_t key, uint64_t qualifier, const char *text,
                        cgp_error **error);
/* CGP_E_ABSENT if the key is not in the set. For a list, the number of its ids. */
int cgp_limits_get(const cgp_limits *limits, uint32_t key, uint64_t qualifier, uint64_t *value);
/* A list as text, valid until the set changes; NULL if absent or unlimited. */
const char *cgp_limits_get_list(const cgp_limits *limits, uint32_t key);
/* Walks the set from index 0; CGP_E_ABSENT past its end. */
int cgp_limits_at(const cgp_limits *limits, size_t index, uint32_t *key, uint64_t *qualifier);

enum {
    /* Skip limits that this host cannot enforce. Bad values are still errors. */
    CGP_APPLY_BEST_EFFORT = 1 << 0,
    /* Lower a memory limit below the job's own memory, by swapping or killing. Without this such a
     * change is refused with CGP_E_BUSY. */
    CGP_APPLY_FORCE = 1 << 1,
    /* Check, and write no limit. */
    CGP_APPLY_DRY_RUN = 1 << 2
};
/* Checks every limit, then writes. If the kernel refuses one, those before it are put back. */
int cgp_group_limit(cgp_group *group, const cgp_limits *limits, uint32_t flags, cgp_error **error);

enum { CGP_READ_OWN = 1 << 0 /* what is set on this group, whatever its ancestors allow */ };
/* Replaces the content of `limits` with the effective limits: the tightest of the group and its
 * ancestors. Keys that this host lacks are absent, and so are disks without a rate. In a read-only
 * context, a handle's first call may use what was read of its ancestors up to 250 ms before. */
int cgp_group_limits(cgp_group *group, uint32_t flags, cgp_limits *limits, cgp_error **error);
/* The same, but faster, for these CGP_LIMIT_* alone. An unknown key is ignored. Since 1.1. */
int cgp_group_some_limits(cgp_group *group, const uint32_t *keys, size_t count, uint32_t flags,
                          cgp_limits *limits, cgp_error **error);

/* ---- Devices --------------------------------------------------------------------------------- */

/* A policy is a default and up to 2048 rules, of which a later one overrides an earlier. Under
 * default-deny one rule must allow all that a request asks for; under default-allow a rule denies
 * a request that shares any access with it. A group never gets more than its ancestors allow. */
enum { CGP_DEVICES_DENY = 0, CGP_DEVICES_ALLOW = 1 };

int cgp_devices_new(uint32_t default_action, cgp_devices **devices, cgp_error **error);
void cgp_devices_free(cgp_devices *devices);
/* `rule` is "TYPE MAJOR:MINOR ACCESS", as in "c 1:5 rw" or "b 8:* rwm", with type a, b or c; or a
 * device node and the access, as in "/dev/nvidia0 rw". Without ACCESS it is rwm. */
int cgp_devices_add(cgp_devices *devices, uint32_t action, const char *rule, cgp_error **error);
/* Loads the filter with this BPF token, for callers in a user namespace; -1 for none. Borrowed. */
int cgp_devices_set_token(cgp_devices *devices, int32_t token_fd, cgp_error **error);
/* Replaces the group's policy, or with a token narrows it. It outlives the caller. On v1 a change
 * of the default is CGP_E_BUSY once the group has children, and so is one to default-allow under
 * processes that cannot be frozen. After an error, do not start the job. */
int cgp_group_set_devices(cgp_group *group, const cgp_devices *devices, cgp_error **error);

/* ---- Groups ---------------------------------------------------------------------------------- */

enum {
    /* Open the group if it exists, as for a job that several steps share. It keeps its counters. */
    CGP_CREATE_SHARED = 1 << 0
};

typedef struct cgp_group_options {
    uint32_t size;
    uint32_t flags;       /* CGP_CREATE_* */
    uint32_t controllers; /* 0: the parent's. For the others, processes are held by an ancestor. */
    uint32_t apply_flags; /* CGP_APPLY_*, for `limits` */
    const cgp_limits *limits;
    const cgp_devices *devices;
} cgp_group_options;

/* Makes a child with its limits and policy, or nothing at all. CGP_E_EXISTS if the name is taken,
 * so that a new job never inherits old counters. A name has at most 255 bytes, no slash and no
 * control character, and cannot be mistaken for a control file ("memory.max", "tasks").
 *
 * v2 keeps processes in leaves: those of a group with children live in its child "_procs", which
 * the library makes, hides and removes. */
int cgp_group_create(cgp_group *parent, const char *name, const cgp_group_options *options,
                     cgp_group **group, cgp_error **error);
/* Opens "job" or "job/step" below `parent`; CGP_E_GONE if it is not there. */
int cgp_group_open(cgp_group *parent, const char *path, cgp_group **group, cgp_error **error);
/* Never removes the group. */
void cgp_group_close(cgp_group *group);
/* The sorted names of the direct children. One cgp_free releases the array and the names. */
int cgp_group_children(cgp_group *group, char ***names, size_t *count, cgp_error **error);
/* The path from the root, "job/step"; "" for the root. */
const char *cgp_group_name(const cgp_group *group);
/* The group's directory for one controller, or its path as /proc/PID/cgroup shows it. */
int cgp_group_directory(cgp_group *group, uint32_t controller, char **path, cgp_error **error);
int cgp_group_cgroup_path(cgp_group *group, uint32_t controller, char **path, cgp_error **error);

enum {
    CGP_STATE_POPULATED = 1 << 0, /* a process lives in the group or below it */
    CGP_STATE_FROZEN = 1 << 1
};
int cgp_group_state(cgp_group *group, uint32_t *state, cgp_error **error);
/* The same, but on v1 faster, for the CGP_STATE_* in `which` alone. Since 1.1. */
int cgp_group_some_state(cgp_group *group, uint32_t which, uint32_t *state, cgp_error **error);

/* The escape hatch: one control file of one controller, unchecked. Reads stop at 64 MiB. */
int cgp_group_read(cgp_group *group, uint32_t controller, const char *file, char **text,
                   cgp_error **error);
int cgp_group_write(cgp_group *group, uint32_t controller, const char *file, const char *text,
                    cgp_error **error);

/* Lets a user make groups below this one (32 deep, 1024 in all) and move their processes among
 * them. The group's own limits stay out of their reach. v2 only. */
int cgp_group_delegate(cgp_group *group, uint32_t uid, uint32_t gid, cgp_error **error);

/* ---- Processes ------------------------------------------------------------------------------- */

enum {
    /* Move a process even from below the group. Without this, one in a task stays in its task. */
    CGP_ATTACH_EXACT = 1 << 0,
    /* Pass over processes that have ended, instead of CGP_E_GONE. */
    CGP_ATTACH_SKIP_GONE = 1 << 1,
    /* Move only processes whose real user is `uid`. */
    CGP_ATTACH_ONLY_UID = 1 << 2,
    /* Treat them as cgp_group_spawn treats its child: take away their protection from the OOM
     * killer, and their binding to CPUs. Not for a supervisor, nor for ranks that are bound.
     * Memory stays charged where it was first touched, so processes that hold more than the
     * group's limit are refused with CGP_E_BUSY before any moves. */
    CGP_ATTACH_AS_JOB = 1 << 3
};

typedef struct cgp_attach_options {
    uint32_t size;
    uint32_t flags;       /* CGP_ATTACH_* */
    uint32_t controllers; /* on v1, move in these hierarchies only; 0: all */
    uint32_t uid;
} cgp_attach_options;

/* Moves processes with all their threads. Pids below 1 are refused before anything moves. */
int cgp_group_attach(cgp_group *group, const int32_t *pids, size_t count,
                     const cgp_attach_options *options, cgp_error **error);
/* Moves the processes of a session, repeating until none is left outside. */
int cgp_group_attach_session(cgp_group *group, int32_t session, const cgp_attach_options *options,
                             cgp_error **error);

enum {
    /* Leave out the processes of child groups. */
    CGP_PIDS_DIRECT = 1 << 0,
    /* On v1, stop at the first hierarchy that has any, beginning with the freezer's. That is
     * cheaper, and misses a process that another program has put into only some. Since 1.1. */
    CGP_PIDS_ONE_HIERARCHY = 1 << 1
};
/* Sorted, each once. Processes of another pid namespace are left out. */
int cgp_group_pids(cgp_group *group, uint32_t flags, int32_t **pids, size_t *count,
                   cgp_error **error);
/* Sets `contained` to 1 if `pid` is in the group or below it in every hierarchy, else 0. */
int cgp_group_contains(cgp_group *group, int32_t pid, uint32_t *contained, cgp_error **error);

/* To enter between fork and exec: open before the fork, enter in the child, close in the parent.
 * cgp_entry_enter is the one async-signal-safe call. It also gives up an inherited protection from
 * the OOM killer. If it fails, errno says why, and the child must exit without running the job. */
int cgp_entry_open(cgp_group *group, cgp_entry **entry, cgp_error **error);
int cgp_entry_enter(const cgp_entry *entry);
void cgp_entry_close(cgp_entry *entry);

enum {
    CGP_SPAWN_SEARCH_PATH = 1 << 0, /* look the program up in the caller's PATH */
    CGP_SPAWN_NEW_SESSION = 1 << 1,
    CGP_SPAWN_STDIO = 1 << 2,        /* use `stdio`; else the caller's are inherited */
    CGP_SPAWN_SET_USER = 1 << 3,     /* use `uid`, `gid` and `groups` */
    CGP_SPAWN_KEEP_IGNORED = 1 << 4, /* signals that the caller ignores stay ignored */
    /* Give it an empty /tmp and /dev/shm and an IPC namespace, which end with its last process.
       Their files count as the job's memory. A user without CAP_SYS_ADMIN gets a user namespace
       too. */
    CGP_SPAWN_PRIVATE_TMP = 1 << 5
};

typedef struct cgp_spawn_options {
    uint32_t size;
    uint32_t flags;   /* CGP_SPAWN_* */
    int32_t stdio[3]; /* the child's descriptors 0, 1 and 2; -1 inherits one */
    uint32_t uid;
    uint32_t gid;
    uint32_t group_count;
    const uint32_t *groups;
    const char *const *environment; /* ends with NULL; NULL: the caller's */
    const char *directory;          /* NULL: the caller's */
    const char *program;            /* NULL: argv[0] */
    uint64_t blocked_signals;       /* bit N-1 blocks signal N in the child. Since 1.1. */
} cgp_spawn_options;

/* Starts a child that is in the group before its program runs, with no other signal blocked and
 * no protection from the OOM killer. With the cpuset controller it may use all of the group's
 * CPUs. `argv` ends with NULL. The caller waits for the child. */
int cgp_group_spawn(cgp_group *group, const char *const *argv, const cgp_spawn_options *options,
                    int32_t *pid, cgp_error **error);

/* Returns once every process is frozen; at the timeout it thaws them again. */
int cgp_group_freeze(cgp_group *group, uint32_t timeout_ms, cgp_error **error);
int cgp_group_thaw(cgp_group *group, cgp_error **error);
/* Signals every process in the group and below it, except the caller. */
int cgp_group_signal(cgp_group *group, int32_t signal_number, cgp_error **error);
/* Kills them, frozen or not, and waits until they are gone. The caller is spared. */
int cgp_group_kill(cgp_group *group, uint32_t timeout_ms, cgp_error **error);

/* ---- Statistics ------------------------------------------------------------------------------ */

/* What to read. */
enum {
    CGP_SAMPLE_CPU = 1 << 0,
    CGP_SAMPLE_MEMORY = 1 << 1,  /* its kinds, faults and peaks */
    CGP_SAMPLE_CHARGED = 1 << 2, /* the total charged now */
    CGP_SAMPLE_SWAP = 1 << 3,
    CGP_SAMPLE_OOM = 1 << 4,
    CGP_SAMPLE_HUGETLB = 1 << 5,
    CGP_SAMPLE_PIDS = 1 << 6,
    CGP_SAMPLE_IO = 1 << 7,
    CGP_SAMPLE_PRESSURE = 1 << 8,
    CGP_SAMPLE_GROUPS = 1 << 9,
    CGP_SAMPLE_GPU = 1 << 10, /* after cgp_group_account_gpus. Since 1.1. */
    CGP_SAMPLE_ALL = (1 << 11) - 1
};

/* Each covers the group and all below it. CPU throttling, and on v1 the hits of the memory limit,
 * count only those of the group's own limit. */
enum {
    /* CGP_SAMPLE_CPU */
    CGP_STAT_CPU_USAGE_USEC = 1,
    CGP_STAT_CPU_USER_USEC = 2,
    CGP_STAT_CPU_SYSTEM_USEC = 3,
    CGP_STAT_CPU_PERIODS = 4,
    CGP_STAT_CPU_THROTTLED_PERIODS = 5,
    CGP_STAT_CPU_THROTTLED_USEC = 6,
    /* CGP_SAMPLE_CHARGED */
    CGP_STAT_MEMORY_CHARGED_BYTES = 7,
    /* CGP_SAMPLE_MEMORY */
    CGP_STAT_MEMORY_OWN_BYTES = 8,  /* what cannot be dropped: anonymous, shared, locked */
    CGP_STAT_MEMORY_ANON_BYTES = 9, /* transparent huge pages included */
    CGP_STAT_MEMORY_SHMEM_BYTES = 10,
    CGP_STAT_MEMORY_CACHE_BYTES = 11, /* file cache that is not own memory */
    CGP_STAT_MEMORY_KERNEL_BYTES = 12,
    CGP_STAT_MEMORY_PEAK_BYTES = 13,     /* charged: includes file cache */
    CGP_STAT_MEMORY_OWN_PEAK_BYTES = 14, /* see doc/accounting.md */
    CGP_STAT_PAGE_FAULTS = 15,
    CGP_STAT_MAJOR_FAULTS = 16,
    /* CGP_SAMPLE_SWAP */
    CGP_STAT_SWAP_BYTES = 17,
    CGP_STAT_SWAP_PEAK_BYTES = 18,
    CGP_STAT_MEMORY_AND_SWAP_PEAK_BYTES = 19,
    /* CGP_SAMPLE_OOM */
    CGP_STAT_OOM_KILLS = 20,
    CGP_STAT_OOM_EVENTS = 21,        /* a limit left no way but to kill; v2 only */
    CGP_STAT_MEMORY_LIMIT_HITS = 22, /* reclaiming cache counts too: this is no failure */
    /* CGP_SAMPLE_HUGETLB, all page sizes together */
    CGP_STAT_HUGETLB_BYTES = 23,
    CGP_STAT_HUGETLB_PEAK_BYTES = 24,
    /* CGP_SAMPLE_PIDS; threads count */
    CGP_STAT_PIDS = 25,
    CGP_STAT_PIDS_PEAK = 26,
    CGP_STAT_FORKS_REFUSED = 27,
    /* CGP_SAMPLE_IO, all disks together */
    CGP_STAT_IO_READ_BYTES = 28,
    CGP_STAT_IO_WRITE_BYTES = 29,
    CGP_STAT_IO_READS = 30,
    CGP_STAT_IO_WRITES = 31,
    /* CGP_SAMPLE_PRESSURE: total time in which some, or all, processes were stalled */
    CGP_STAT_CPU_PRESSURE_SOME_USEC = 32,
    CGP_STAT_CPU_PRESSURE_FULL_USEC = 33,
    CGP_STAT_MEMORY_PRESSURE_SOME_USEC = 34,
    CGP_STAT_MEMORY_PRESSURE_FULL_USEC = 35,
    CGP_STAT_IO_PRESSURE_SOME_USEC = 36,
    CGP_STAT_IO_PRESSURE_FULL_USEC = 37,
    /* CGP_SAMPLE_GROUPS: removed groups that the kernel still holds; v2 only */
    CGP_STAT_DYING_GROUPS = 38,
    /* CGP_SAMPLE_MEMORY: own memory and mapped files, each page once */
    CGP_STAT_MEMORY_RESIDENT_BYTES = 39,
    CGP_STAT_MEMORY_RESIDENT_PEAK_BYTES = 40,
    /* CGP_SAMPLE_GROUPS: shared memory of groups that are empty or removed, from 1 MiB each */
    CGP_STAT_MEMORY_LEFT_BYTES = 41,
    /* CGP_SAMPLE_GPU, all of the group's GPUs together. A MIG instance is a GPU. */
    CGP_STAT_GPUS = 42,
    CGP_STAT_GPU_USEC = 43,      /* for how long it has had them */
    CGP_STAT_GPU_BUSY_USEC = 44, /* its work on them: over GPU_USEC, the mean utilisation */
    CGP_STAT_GPU_IDLE_USEC = 45, /* the time between samples in which it gave them no work */
    CGP_STAT_GPU_UTILIZATION_PERCENT = 46, /* at the last sample; the mean of its GPUs */
    CGP_STAT_GPU_MEMORY_BYTES = 47,
    CGP_STAT_GPU_MEMORY_PEAK_BYTES = 48,
    CGP_STAT_GPU_MEMORY_TOTAL_BYTES = 49, /* what they have */
    CGP_STAT_GPU_ENERGY_MILLIJOULES = 50
};

enum {
    CGP_QUALITY_ABSENT = 0,
    CGP_QUALITY_EXACT = 1,      /* counted in the kernel */
    CGP_QUALITY_SAMPLED = 2,    /* the highest value that a sample saw */
    CGP_QUALITY_ESTIMATED = 3,  /* derived from counts that may overlap or fall short */
    CGP_QUALITY_AMBIGUOUS = 4,  /* no statistic has this quality */
    CGP_QUALITY_UPPER_BOUND = 5 /* the true value is this or less */
};

/* "cpu_usage_usec", and so on. Keys count from 1; NULL past the last. */
const char *cgp_stat_name(uint32_t key);
/* "absent", "exact", "sampled", "estimated", "ambiguous", "upper_bound"; NULL for others. */
const char *cgp_quality_name(uint32_t quality);

int cgp_stats_new(cgp_stats **stats, cgp_error **error);
void cgp_stats_free(cgp_stats *stats);
/* CGP_E_ABSENT if it was not asked for or this host does not count it. Absent is never zero. */
int cgp_stats_get(const cgp_stats *stats, uint32_t key, uint64_t *value);
uint32_t cgp_stats_quality(const cgp_stats *stats, uint32_t key);
/* Replaces the content of `stats`. A handle keeps its files open for the next sample, within
 * the descriptor budget. Sampled peaks live in the handle, unless CGP_CONTEXT_SHARE_PEAKS. */
int cgp_group_sample(cgp_group *group, uint32_t what, cgp_stats *stats, cgp_error **error);
/* The same, but faster, for these CGP_STAT_* alone. An unknown key is ignored. Any of the GPUs'
 * gives all that cgp_stats_gpu_get has. It raises shared peaks only if a peak is among them.
 * Since 1.1. */
int cgp_group_some_stats(cgp_group *group, const uint32_t *keys, size_t count, cgp_stats *stats,
                         cgp_error **error);

/* Has the group's use of GPUs counted until it is removed; doc/gpus.md says how. Call it before the
 * job starts. `granted` ends with NULL, and may be NULL. Each is an id from cgp_accelerators_id or
 * a device rule such as "c 195:0 rwm"; what names no GPU is passed over. Those GPUs count from now
 * on, and any other from when the group is first seen on it. A later call adds to them. On a host
 * without GPUs it does nothing. Since 1.1, like the next two. */
int cgp_group_account_gpus(cgp_group *group, const char *const *granted, cgp_error **error);
/* A CGP_STAT_GPU_* of one GPU, from index 0 in the order of their PCI addresses. */
int cgp_stats_gpu_get(const cgp_stats *stats, size_t index, uint32_t key, uint64_t *value);

enum {
    CGP_GPU_ID = 1,    /* as cgp_accelerators_id gives it */
    CGP_GPU_MODEL = 2, /* "NVIDIA H100 80GB HBM3" */
    CGP_GPU_MINOR = 3  /* the minor number of its device file, in decimal */
};
/* Valid until `stats` changes; "" if unknown, and NULL past the last GPU. */
const char *cgp_stats_gpu_label(const cgp_stats *stats, size_t index, uint32_t label);

/* ---- Verdict: what hit the job --------------------------------------------------------------- */

enum {
    CGP_VERDICT_OK = 0,
    CGP_VERDICT_OOM_LIMIT = 1,      /* killed at this group's memory limit */
    CGP_VERDICT_OOM_ANCESTOR = 2,   /* ... at that of a group above it */
    CGP_VERDICT_OOM_DESCENDANT = 3, /* ... at that of a group below it */
    CGP_VERDICT_OOM_NODE = 4,       /* ... because the node ran out of memory */
    CGP_VERDICT_PIDS_LIMIT = 5,     /* a fork was refused */
    CGP_VERDICT_MEMORY_STARVED = 6, /* nobody was killed, but it mostly waits for memory */
    CGP_VERDICT_OOM_CPUSET = 7 /* killed because it filled the NUMA nodes that it is confined to */
};

/* It may take a tenth of a second, to see whether a group that has thrashed still does. */
int cgp_group_verdict(cgp_group *group, cgp_verdict **verdict, cgp_error **error);
/* The same, but what `stats` holds is not read again, so the two agree. It must be a sample of this
 * group that has just been taken. Since 1.1. */
int cgp_group_verdict_from(cgp_group *group, const cgp_stats *stats, cgp_verdict **verdict,
                           cgp_error **error);
void cgp_verdict_free(cgp_verdict *verdict);
uint32_t cgp_verdict_code(const cgp_verdict *verdict);
/* "ok", "oom_limit", "oom_ancestor", "oom_descendant", "oom_node", "pids_limit",
 * "memory_starved" or "oom_cpuset". */
const char *cgp_verdict_name(const cgp_verdict *verdict);
/* One sentence for the job's owner. */
const char *cgp_verdict_sentence(const cgp_verdict *verdict);
/* The cgroup path of the group whose memory limit was hit; "" if none, or if it is gone. */
const char *cgp_verdict_group(const cgp_verdict *verdict);
/* 0 where the kernel's counters fit another verdict too; the sentence then says so. */
uint32_t cgp_verdict_certain(const cgp_verdict *verdict);

/* ---- The end of a group ---------------------------------------------------------------------- */

enum {
    /* First drop the group's file cache, for a second at most, so that the kernel can free it. */
    CGP_DESTROY_RECLAIM = 1 << 0
};

typedef struct cgp_destroy_options {
    uint32_t size;
    uint32_t flags; /* CGP_DESTROY_* */
    uint32_t timeout_ms;
    uint32_t sample; /* CGP_SAMPLE_* for the final statistics; 0: all */
    /* The ru_maxrss of the job's process, if the caller has waited for it. It raises memory peaks
     * that are only sampled. Since 1.1. */
    uint32_t max_rss_kib;
} cgp_destroy_options;

/* Kills everything in and below the group, waits, reads the final statistics and verdict, and
 * removes the subtree. The handle must still be closed. A caller inside the group is refused.
 *
 * At the deadline it returns CGP_E_TIMED_OUT, leaves the group in place, and still sets `outcome`,
 * which names the survivors: none if only the root's lock stayed taken. `outcome` may be NULL. */
int cgp_group_destroy(cgp_group *group, const cgp_destroy_options *options, cgp_outcome **outcome,
                      cgp_error **error);
/* Removes a group that has no process and no child, else CGP_E_BUSY. It kills nothing. */
int cgp_group_remove(cgp_group *group, cgp_error **error);

/* These belong to the outcome. */
const cgp_stats *cgp_outcome_stats(const cgp_outcome *outcome);
const cgp_verdict *cgp_outcome_verdict(const cgp_outcome *outcome);
const int32_t *cgp_outcome_survivors(const cgp_outcome *outcome, size_t *count);
void cgp_outcome_free(cgp_outcome *outcome);

/* ---- Events ---------------------------------------------------------------------------------- */

enum {
    CGP_EVENT_OOM = 1 << 0,      /* a process in or below the group was OOM-killed */
    CGP_EVENT_EMPTY = 1 << 1,    /* the group is empty: at once if it is so when added */
    CGP_EVENT_FROZEN = 1 << 2,   /* the group is frozen: likewise */
    CGP_EVENT_PRESSURE = 1 << 3, /* unsupported on v1 */
    CGP_EVENT_REMOVED = 1 << 4   /* always on; the group has left the watch */
};
enum { CGP_PRESSURE_MEMORY = 0, CGP_PRESSURE_CPU = 1, CGP_PRESSURE_IO = 2 };

typedef struct cgp_watch_options {
    uint32_t size;
    uint32_t events;               /* CGP_EVENT_*; 0: OOM, EMPTY and FROZEN */
    uint32_t pressure_resource;    /* CGP_PRESSURE_* */
    uint32_t pressure_full;        /* 0: some processes stall; 1: all do */
    uint32_t pressure_stall_usec;  /* report this much stall ... */
    uint32_t pressure_window_usec; /* ... within this window, 0.5 to 10 s; 0: 2 s */
} cgp_watch_options;

typedef struct cgp_event {
    uint32_t size;  /* set by the caller */
    uint32_t type;  /* one CGP_EVENT_* */
    uint64_t tag;   /* as given to cgp_watch_add */
    uint64_t count; /* for OOM, the kills so far */
} cgp_event;

int cgp_watch_new(cgp_watch **watch, cgp_error **error);
void cgp_watch_free(cgp_watch *watch);
/* Readable when cgp_watch_read has work. Where the kernel does not announce every change, as on v1,
 * a timer wakes it five times a second. */
int cgp_watch_fd(const cgp_watch *watch);
/* Tags are distinct within a watch. The group's handle may be closed afterwards. Earlier OOM kills
 * are reported at once, but set off no CGP_LIMIT_OOM_KILL_ALL. */
int cgp_watch_add(cgp_watch *watch, cgp_group *group, uint64_t tag,
                  const cgp_watch_options *options, cgp_error **error);
int cgp_watch_remove(cgp_watch *watch, uint64_t tag, cgp_error **error);
/* Takes the next event without waiting for one. Call it until it returns CGP_E_ABSENT, which stores
 * no error. On v1, carrying out CGP_LIMIT_OOM_KILL_ALL can take a second. */
int cgp_watch_read(cgp_watch *watch, cgp_event *event, cgp_error **error);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#include <cgplugin/node.h>

#endif
