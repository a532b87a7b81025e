#include "v2/v2.hpp"

namespace cgp::v2 {
namespace {

void plan_memory(const DirPtr &dir, const Limits &limits, Plan &plan) {
    if (limits.get(CGP_LIMIT_SWAPPINESS).value_or(CGP_UNLIMITED) != CGP_UNLIMITED)
        plan.unsupported(CGP_LIMIT_SWAPPINESS, "cgroup v2 has no swappiness",
                         "set a swap limit instead, or vm.swappiness for the node");
    // Swap first: lowering the memory limit pushes pages out under the swap limit of that moment.
    if (const auto swap = limits.get(CGP_LIMIT_SWAP_MAX_BYTES)) {
        if (plan.may_use(CGP_FEATURE_SWAP))
            plan.add(limits, CGP_LIMIT_SWAP_MAX_BYTES, dir, "memory.swap.max", "max");
        else
            plan.no_swap_accounting(*swap);
    }
    plan.add(limits, CGP_LIMIT_OOM_KILL_ALL, dir, "memory.oom.group", "0");
    plan.add(limits, CGP_LIMIT_MEMORY_LOW_BYTES, dir, "memory.low", "0");
    plan.add(limits, CGP_LIMIT_MEMORY_MAX_BYTES, dir, "memory.max", "max");
    plan.add(limits, CGP_LIMIT_MEMORY_HIGH_BYTES, dir, "memory.high", "max");
}

void read_memory_limits(const Dir &dir, bool /*effective*/, Limits &limits) {
    limits.record(CGP_LIMIT_MEMORY_MAX_BYTES, dir.read_limit("memory.max"));
    limits.record(CGP_LIMIT_MEMORY_HIGH_BYTES, dir.read_limit("memory.high"));
    const auto low = dir.read_limit("memory.low");
    limits.record(CGP_LIMIT_MEMORY_LOW_BYTES, low == 0U ? CGP_UNLIMITED : low);
    limits.record(CGP_LIMIT_SWAP_MAX_BYTES, dir.read_limit("memory.swap.max"));
    limits.record(CGP_LIMIT_OOM_KILL_ALL, dir.read_number("memory.oom.group"));
}

// Before Linux 5.18 there is no total.
uint64_t kernel_memory(std::string_view stat) {
    uint64_t total = 0;
    for (const auto part : fields<4>(stat, {"kernel_stack", "slab", "pagetables", "percpu"}))
        total += part.value_or(0);
    return total;
}

void sample_kinds(std::string_view stat, Sample &sample) {
    const auto [anon, file, kernel, sockets, shmem, stolen, faults, major_faults, huge_faults] =
        fields<9>(stat, {"anon", "file", "kernel", "sock", "shmem", "pgsteal", "pgfault",
                         "pgmajfault", "thp_fault_alloc"});
    if (!anon)
        return;
    sample.set_memory(*anon, shmem.value_or(0), file.value_or(0));
    sample.set(CGP_STAT_MEMORY_KERNEL_BYTES, kernel ? *kernel : kernel_memory(stat));
    sample.set(CGP_STAT_PAGE_FAULTS, faults);
    sample.set(CGP_STAT_MAJOR_FAULTS, major_faults);
    sample.huge_faults = huge_faults;
    sample.reclaims = stolen.value_or(0);
    sample.socket_bytes = sockets.value_or(0);
}

void sample_memory(Source &source, uint32_t what, Sample &sample) {
    bool charged = (what & (CGP_SAMPLE_CHARGED | CGP_SAMPLE_SWAP)) != 0;
    if ((what & CGP_SAMPLE_MEMORY) != 0) {
        // The peak first: cache that grows in between then lowers the estimate, not raises it.
        if (source.may_use(CGP_FEATURE_MEMORY_PEAK))
            sample.set(CGP_STAT_MEMORY_PEAK_BYTES, source.number("memory.peak"));
        charged = charged || !sample.get(CGP_STAT_MEMORY_PEAK_BYTES);
        sample_kinds(source.read("memory.stat"), sample);
    }
    if (charged)
        sample.set(CGP_STAT_MEMORY_CHARGED_BYTES, source.number("memory.current"));
    if ((what & CGP_SAMPLE_SWAP) != 0 && source.may_use(CGP_FEATURE_SWAP)) {
        sample.set(CGP_STAT_SWAP_BYTES, source.number("memory.swap.current"));
        if (source.may_use(CGP_FEATURE_MEMORY_PEAK))
            sample.set(CGP_STAT_SWAP_PEAK_BYTES, source.number("memory.swap.peak"));
    }
    if ((what & CGP_SAMPLE_OOM) != 0) {
        const auto [hits, events, kills] =
            fields<3>(source.read("memory.events"), {"max", "oom", "oom_kill"});
        sample.set(CGP_STAT_MEMORY_LIMIT_HITS, hits);
        sample.set(CGP_STAT_OOM_EVENTS, events);
        sample.set(CGP_STAT_OOM_KILLS, kills);
    }
}

} // namespace

const Backend memory{plan_memory, read_memory_limits, sample_memory};

void reclaim(const Dir &dir, uint64_t bytes, bool has_reclaim_file) {
    // Both report a failure when they fall short, which is no matter here.
    if (has_reclaim_file)
        dir.try_write("memory.reclaim", std::to_string(bytes));
    else
        dir.try_write("memory.high",
                      std::to_string(minus(dir.read_number("memory.current").value_or(0), bytes)));
}

} // namespace cgp::v2
