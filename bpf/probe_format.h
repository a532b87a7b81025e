/* What the memory probe shares with the library. A release uses the probe that another has loaded,
 * so fields are only ever appended. */
#ifndef CGPLUGIN_PROBE_FORMAT_H
#define CGPLUGIN_PROBE_FORMAT_H

#include <linux/types.h>

enum probe_item {
    PROBE_ANON, /* active and inactive */
    PROBE_FILE, /* likewise */
    PROBE_UNEVICTABLE,
    PROBE_FILE_MAPPED,
    PROBE_SHMEM,
    PROBE_ITEMS
};

/* A value of the map `groups`, whose key is the inode of the cgroup's directory. All in pages. */
struct probe_group {
    __s64 pages[PROBE_ITEMS];
    __s64 own_peak;
    __s64 resident_peak;       /* may count mapped shared and locked pages twice */
    __s64 least_resident_peak; /* never does */
    __u64 flushes;             /* changes whenever a CPU adds its batch */
    __s64 cpus;                /* that hold a batch of more than the least size */
};

struct probe_settings {
    __s64 huge_page_pages;
    __s64 least_batch; /* less than the kernel itself keeps off its lists on each CPU */
    __s64 slack_pages; /* what a small group's batches may hide together */
};

#endif
