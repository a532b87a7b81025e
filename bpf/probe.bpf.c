/* The memory probe: follows every change to a memory cgroup's page lists, and keeps their peaks.
 * libcgplugin/doc/accounting.md describes the design. */
#include "probe_format.h"

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* The kernel loads a tracing program only under this licence. */
char licence[] SEC("license") = "GPL";

/* The kernel's types, as far as they are used. libbpf takes offsets and values from its BTF. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct kernfs_node {
    __u64 id;
};
struct cgroup_root {
    unsigned int subsys_mask;
};
struct cgroup {
    int level;
    struct kernfs_node *kn;
    struct cgroup_root *root;
    struct cgroup *ancestors[0]; /* from Linux 6.1 */
    __u64 ancestor_ids[0];       /* before */
};
struct cgroup_subsys_state {
    struct cgroup *cgroup;
};
struct mem_cgroup {
    struct cgroup_subsys_state css;
};
struct lruvec {
    unsigned long flags;
};
struct mem_cgroup_per_node {
    struct lruvec lruvec;
    struct mem_cgroup *memcg;
};
#pragma clang attribute pop
enum node_stat_item {
    NR_INACTIVE_ANON,
    NR_ACTIVE_ANON,
    NR_INACTIVE_FILE,
    NR_ACTIVE_FILE,
    NR_UNEVICTABLE,
    NR_FILE_MAPPED,
    NR_SHMEM
};
enum cgroup_subsys_id { memory_cgrp_id };

#define ITEM(name) bpf_core_enum_value(enum node_stat_item, name)
#define OFFSET(type, field) __builtin_preserve_field_info(((type *)0)->field, BPF_FIELD_BYTE_OFFSET)

enum {
    MOST_GROUPS = 16384,
    MOST_ROOTS = 1024,
    MOST_LEVELS = 48, /* below the top of the hierarchy */
    MOST_NESTED = 16, /* of our groups within each other; a power of two */
    CACHE_BITS = 5,
    MOST_BATCH = 1024 /* pages */
};

/* Those of our groups that hold a memory cgroup's pages, outermost first. */
struct lineage {
    __u64 innermost; /* 0 if there is none */
    __u64 count;
    __u64 ids[MOST_NESTED];
};

struct cached_lineage {
    __u64 owner; /* the address of a mem_cgroup or a lruvec */
    __u64 generation;
    struct lineage lineage;
};

/* A CPU collects changes for one group at a time, so that CPUs rarely meet at a shared counter. */
struct cpu {
    __u8 busy;
    __u8 moving;  /* amid a move between lists, whose rise may come before its fall */
    __u8 counted; /* among the `cpus` of its groups */
    __u64 owner;
    __s64 batch;
    __s64 pending[PROBE_ITEMS];
    struct lineage lineage;
    struct cached_lineage cache[1 << CACHE_BITS];
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MOST_GROUPS);
    __type(key, __u64);
    __type(value, struct probe_group);
} groups SEC(".maps");

/* Cgroups for which the probe stays loaded, though it does not follow them. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MOST_ROOTS);
    __type(key, __u64);
    __type(value, __u64);
} roots SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct cpu);
} cpus SEC(".maps");

const volatile struct probe_settings settings;
/* Voids the cached lineages whenever a cgroup comes or goes, since addresses are used again. */
__u64 generation;

static __always_inline struct cpu *this_cpu(void) {
    const __u32 only = 0;
    return bpf_map_lookup_elem(&cpus, &only);
}

static __always_inline __s64 min(__s64 a, __s64 b) {
    return a < b ? a : b;
}

static __always_inline __s64 max(__s64 a, __s64 b) {
    return a > b ? a : b;
}

static __always_inline struct cached_lineage *cache_entry(struct cpu *cpu, __u64 owner) {
    return &cpu->cache[(owner * 0x9e3779b97f4a7c15ULL) >> (64 - CACHE_BITS)];
}

static __always_inline __u64 ancestor_id(const struct cgroup *cgroup, __u64 level) {
    const char *bytes = (const char *)cgroup + level * sizeof(__u64);
    if (bpf_core_field_exists(cgroup->ancestor_ids)) {
        __u64 id = 0;
        bpf_probe_read_kernel(&id, sizeof id, bytes + OFFSET(struct cgroup, ancestor_ids));
        return id;
    }
    const struct cgroup *ancestor = 0;
    bpf_probe_read_kernel(&ancestor, sizeof(void *), bytes + OFFSET(struct cgroup, ancestors));
    return BPF_CORE_READ(ancestor, kn, id);
}

/* The functions that are not static are verified once each, which keeps loading quick. */

__noinline int add_to_lineage(__u64 owner, __u64 id) {
    struct cpu *cpu = this_cpu();
    if (!cpu || !bpf_map_lookup_elem(&groups, &id))
        return 0;
    struct lineage *lineage = &cache_entry(cpu, owner)->lineage;
    const __u64 count = lineage->count;
    if (count < MOST_NESTED) {
        lineage->ids[count] = id;
        lineage->innermost = id;
        lineage->count = count + 1;
    }
    return 0;
}

__noinline int find_lineage(__u64 owner, int is_lruvec) {
    struct cpu *cpu = this_cpu();
    if (!cpu)
        return 0;
    struct cached_lineage *entry = cache_entry(cpu, owner);
    entry->owner = owner;
    entry->generation = generation;
    entry->lineage.innermost = 0;
    entry->lineage.count = 0;

    const struct mem_cgroup *memcg = (void *)owner;
    if (is_lruvec) {
        const struct mem_cgroup_per_node *node =
            (void *)(owner - OFFSET(struct mem_cgroup_per_node, lruvec));
        memcg = BPF_CORE_READ(node, memcg);
    }
    const struct cgroup *cgroup = BPF_CORE_READ(memcg, css.cgroup);
    const int own_level = BPF_CORE_READ(cgroup, level);
    for (int level = 1; level <= MOST_LEVELS && level <= own_level; ++level)
        add_to_lineage(owner, ancestor_id(cgroup, level));
    return 0;
}

/* Written only when it rises: reading leaves the cache line with the other CPUs. */
static __always_inline void raise_to(__s64 *peak, __s64 value) {
    if (value > *peak)
        *peak = value;
}

/* Adds this CPU's batch to one group. Returns how large the group lets the next one grow. */
__noinline int flush_to(__u64 id, __s64 more_cpus) {
    const struct cpu *cpu = this_cpu();
    struct probe_group *group = bpf_map_lookup_elem(&groups, &id);
    if (!cpu || !group)
        return MOST_BATCH;
#pragma unroll
    for (int item = 0; item < PROBE_ITEMS; ++item)
        if (cpu->pending[item] != 0)
            __sync_fetch_and_add(&group->pages[item], cpu->pending[item]);
    if (more_cpus != 0)
        __sync_fetch_and_add(&group->cpus, more_cpus);
    ++group->flushes;

    const __s64 *pages = group->pages;
    const __s64 own = pages[PROBE_ANON] + pages[PROBE_UNEVICTABLE];
    const __s64 mapped = pages[PROBE_FILE_MAPPED];
    const __s64 surely_file = mapped - pages[PROBE_SHMEM] - pages[PROBE_UNEVICTABLE];
    raise_to(&group->own_peak, own);
    raise_to(&group->resident_peak, own + min(mapped, pages[PROBE_FILE]));
    raise_to(&group->least_resident_peak, own + min(surely_file, pages[PROBE_FILE]));

    /* The CPUs share a slack that grows with the group, so more of them do not hide more. */
    const __u64 peak = group->own_peak;
    const __u64 slack = max(min(peak / 16, settings.slack_pages), peak / 512);
    return min(slack / (__u64)max(group->cpus, 1), MOST_BATCH);
}

/* `staying` says that the next batch is for the same group. */
__noinline int flush(int staying) {
    struct cpu *cpu = this_cpu();
    if (!cpu)
        return 0;
    const __s64 more_cpus = staying - cpu->counted;
    cpu->counted = staying;
    cpu->batch = staying ? MOST_BATCH : 0;
    for (__u64 i = 0; i < MOST_NESTED && i < cpu->lineage.count; ++i) {
        const __s64 allowed = flush_to(cpu->lineage.ids[i], more_cpus);
        cpu->batch = min(cpu->batch, allowed);
    }
    cpu->batch = max(cpu->batch, settings.least_batch);
    __builtin_memset(cpu->pending, 0, sizeof cpu->pending);
    return 0;
}

/* A folio joins or leaves a list whole. Other amounts are moves in bulk, as when the multi-gen LRU
 * ages a generation. */
static __always_inline int is_one_folio(__s64 pages) {
    const __s64 size = pages < 0 ? -pages : pages;
    return (size & (size - 1)) == 0 && size <= settings.huge_page_pages;
}

static __always_inline void add(struct cpu *cpu, int is_lruvec, __u32 item, __s64 pages) {
    const __u64 owner = *(volatile __u64 *)&cpu->owner;
    const struct cached_lineage *entry = cache_entry(cpu, owner);
    if (entry->owner != owner || entry->generation != generation)
        find_lineage(owner, is_lruvec);
    if (entry->lineage.innermost == 0)
        return;
    if (entry->lineage.innermost != cpu->lineage.innermost) {
        flush(0);
        cpu->lineage = entry->lineage;
        cpu->moving = 0;
    }
    const __s64 pending = cpu->pending[item] += pages;
    if (item <= PROBE_UNEVICTABLE && !is_one_folio(pages))
        cpu->moving = 1;
    if (!cpu->moving && (pending >= cpu->batch || pending <= -cpu->batch))
        flush(1);
}

static __always_inline __u32 item_of(int kernel_item) {
    if (kernel_item == ITEM(NR_INACTIVE_ANON) || kernel_item == ITEM(NR_ACTIVE_ANON))
        return PROBE_ANON;
    if (kernel_item == ITEM(NR_INACTIVE_FILE) || kernel_item == ITEM(NR_ACTIVE_FILE))
        return PROBE_FILE;
    if (kernel_item == ITEM(NR_UNEVICTABLE))
        return PROBE_UNEVICTABLE;
    if (kernel_item == ITEM(NR_FILE_MAPPED))
        return PROBE_FILE_MAPPED;
    return kernel_item == ITEM(NR_SHMEM) ? PROBE_SHMEM : PROBE_ITEMS;
}

/* Both places have the arguments (owner, item, pages). */
static __always_inline int count(const __u64 *arguments, int is_lruvec) {
    struct cpu *cpu = this_cpu();
    const __u32 item = item_of((int)arguments[1]);
    /* Before Linux 5.12 an interrupt can start the program anew. */
    if (!cpu || (item == PROBE_ITEMS && !cpu->moving) || cpu->busy)
        return 0;
    *(volatile __u8 *)&cpu->busy = 1;
    asm volatile("" ::: "memory");
    /* A move runs under the lists' lock, so any other change shows that it is over. */
    if (item > PROBE_UNEVICTABLE && cpu->moving) {
        cpu->moving = 0;
        flush(1);
    }
    if (item != PROBE_ITEMS) {
        /* Read back from memory, the pointer is a number, which the verifier lets us hash. */
        *(volatile __u64 *)&cpu->owner = arguments[0];
        add(cpu, is_lruvec, item, (int)arguments[2]);
    }
    asm volatile("" ::: "memory");
    *(volatile __u8 *)&cpu->busy = 0;
    return 0;
}

SEC("raw_tracepoint/mod_memcg_lruvec_state")
int cgplugin_stat_tp(const __u64 *arguments) {
    return count(arguments, 0);
}

SEC("fentry/__mod_memcg_lruvec_state")
int cgplugin_stat_fn(const __u64 *arguments) {
    return count(arguments, 1);
}

/* On v1 each hierarchy numbers its cgroups by itself. */
static __always_inline int in_memory_hierarchy(const struct cgroup *cgroup) {
    const __u32 memory = 1U << bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id);
    return (BPF_CORE_READ(cgroup, root, subsys_mask) & memory) != 0;
}

SEC("raw_tracepoint/cgroup_mkdir")
int cgplugin_mkdir(const __u64 *arguments) {
    if (in_memory_hierarchy((void *)arguments[0]))
        __sync_fetch_and_add(&generation, 1);
    return 0;
}

SEC("raw_tracepoint/cgroup_rmdir")
int cgplugin_rmdir(const __u64 *arguments) {
    const struct cgroup *cgroup = (void *)arguments[0];
    if (!in_memory_hierarchy(cgroup))
        return 0;
    const __u64 id = BPF_CORE_READ(cgroup, kn, id);
    bpf_map_delete_elem(&groups, &id);
    bpf_map_delete_elem(&roots, &id);
    __sync_fetch_and_add(&generation, 1);
    return 0;
}
