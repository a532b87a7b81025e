#include "v1/v1.hpp"

#include "model/size.hpp"
#include "sys/host.hpp"
#include "sys/notes.hpp"

#include <algorithm>

namespace cgp::v1 {
namespace {

constexpr const char *memory_file = "memory.limit_in_bytes";
constexpr const char *both_file = "memory.memsw.limit_in_bytes";
constexpr const char *kill_all_note = "kill_all";
constexpr const char *node_note = "node";
constexpr const char *too_low_advice =
    "the job holds more than that: choose a higher limit, or force the change";

uint64_t swap_alone(uint64_t memory_limit, uint64_t both) {
    return both == CGP_UNLIMITED ? CGP_UNLIMITED : minus(both, memory_limit);
}

void plan_memory_and_swap(const DirPtr &dir, const Limits &limits, Plan &plan) {
    const auto new_memory = limits.get(CGP_LIMIT_MEMORY_MAX_BYTES);
    const auto new_swap = limits.get(CGP_LIMIT_SWAP_MAX_BYTES);
    if (!new_memory && !new_swap)
        return;
    const auto add_memory = [&] {
        plan.add(limits, CGP_LIMIT_MEMORY_MAX_BYTES, dir, memory_file, "-1", too_low_advice);
    };
    const auto old_both =
        plan.may_use(CGP_FEATURE_SWAP) ? dir->read_limit(both_file) : std::nullopt;
    if (!old_both) {
        plan.no_swap_accounting(new_swap.value_or(CGP_UNLIMITED));
        return add_memory();
    }

    const uint64_t old_memory = dir->read_limit(memory_file).value_or(CGP_UNLIMITED);
    const uint64_t memory_limit = new_memory.value_or(old_memory);
    const uint64_t swap = new_swap.value_or(swap_alone(old_memory, *old_both));
    if (memory_limit == CGP_UNLIMITED)
        plan.no_swap_limit(swap, "cgroup v1 limits swap only together with memory",
                           "set a memory limit too, or lift the swap limit");
    const uint64_t both = memory_limit == CGP_UNLIMITED || swap == CGP_UNLIMITED
                              ? CGP_UNLIMITED
                              : memory_limit + swap;
    // The kernel wants memory <= memory + swap after each write.
    if (both < *old_both)
        add_memory();
    if (both != *old_both)
        plan.add(
            {CGP_LIMIT_SWAP_MAX_BYTES, dir, both_file, limit_text(both, "-1"), too_low_advice});
    if (both >= *old_both)
        add_memory();
}

void plan_memory(const DirPtr &dir, const Limits &limits, Plan &plan) {
    if (limits.get(CGP_LIMIT_MEMORY_HIGH_BYTES).value_or(CGP_UNLIMITED) != CGP_UNLIMITED)
        plan.unsupported(CGP_LIMIT_MEMORY_HIGH_BYTES, "cgroup v1 cannot throttle memory",
                         "use memory_low_bytes for a soft limit, or cgroup v2");
    if (const auto swappiness = limits.get(CGP_LIMIT_SWAPPINESS)) {
        const uint64_t value = *swappiness != CGP_UNLIMITED
                                   ? *swappiness
                                   : dir->read_number("../memory.swappiness").value_or(60);
        plan.add({CGP_LIMIT_SWAPPINESS, dir, "memory.swappiness", std::to_string(value),
                  "this kernel takes at most 100"});
    }
    if (const auto all = limits.get(CGP_LIMIT_OOM_KILL_ALL))
        plan.add({.key = CGP_LIMIT_OOM_KILL_ALL,
                  .dir = dir,
                  .file = kill_all_note,
                  .value = *all == 1 ? "1" : "0",
                  .note = true});
    plan.add(limits, CGP_LIMIT_MEMORY_LOW_BYTES, dir, "memory.soft_limit_in_bytes", "-1");
    plan_memory_and_swap(dir, limits, plan);
}

void read_memory_limits(const Dir &dir, bool /*effective*/, Limits &limits) {
    const auto memory_limit = dir.read_limit(memory_file);
    limits.record(CGP_LIMIT_MEMORY_MAX_BYTES, memory_limit);
    if (const auto both = dir.read_limit(both_file); both && memory_limit)
        limits.record(CGP_LIMIT_SWAP_MAX_BYTES, swap_alone(*memory_limit, *both));
    limits.record(CGP_LIMIT_MEMORY_LOW_BYTES, dir.read_limit("memory.soft_limit_in_bytes"));
    limits.record(CGP_LIMIT_SWAPPINESS, dir.read_number("memory.swappiness"));
    limits.record(CGP_LIMIT_OOM_KILL_ALL, kills_all_on_oom(dir) ? 1 : 0);
}

// What the node has counted since the group was made.
NodeCounters node_counters_since(const Dir &dir) {
    const std::vector<uint64_t> before = read_numbers_note(dir, node_note, 2);
    const NodeCounters now = node_counters();
    return {minus(now.huge_faults, before[0]), minus(now.stalls, before[1])};
}

void sample_kinds(Source &source, std::string_view stat, Sample &sample) {
    const auto [anon, shmem, cache, faults, major_faults, charges] =
        fields<6>(stat, {"total_rss", "total_shmem", "total_cache", "total_pgfault",
                         "total_pgmajfault", "total_pgpgin"});
    if (!anon)
        return;
    sample.set_memory(*anon, shmem.value_or(0), cache.value_or(0));
    sample.set(CGP_STAT_PAGE_FAULTS, faults);
    sample.set(CGP_STAT_MAJOR_FAULTS, major_faults);
    sample.charges = charges.value_or(0);
    sample.set(CGP_STAT_MEMORY_KERNEL_BYTES, source.number("memory.kmem.usage_in_bytes"));
    // v1 does not count these by group. The node's count is an upper bound.
    sample.huge_faults = node_counters_since(source.dir()).huge_faults;
}

void sample_memory(Source &source, uint32_t what, Sample &sample) {
    const bool kinds = (what & CGP_SAMPLE_MEMORY) != 0;
    const bool swap = (what & CGP_SAMPLE_SWAP) != 0 && source.may_use(CGP_FEATURE_SWAP);
    const bool peaks = source.may_use(CGP_FEATURE_MEMORY_PEAK);
    if (kinds && peaks)
        sample.set(CGP_STAT_MEMORY_PEAK_BYTES, source.number("memory.max_usage_in_bytes"));
    if (swap && peaks)
        sample.set(CGP_STAT_MEMORY_AND_SWAP_PEAK_BYTES,
                   source.number("memory.memsw.max_usage_in_bytes"));
    if (kinds || swap) {
        const std::string_view stat = source.read("memory.stat");
        if (swap)
            sample.set(CGP_STAT_SWAP_BYTES, field(stat, "total_swap"));
        if (kinds)
            sample_kinds(source, stat, sample);
    }
    if ((what & CGP_SAMPLE_CHARGED) != 0 || !peaks)
        sample.set(CGP_STAT_MEMORY_CHARGED_BYTES, source.number("memory.usage_in_bytes"));
    if (kinds || (what & CGP_SAMPLE_OOM) != 0) {
        sample.add(CGP_STAT_MEMORY_LIMIT_HITS, source.number("memory.failcnt"));
        sample.add(CGP_STAT_MEMORY_LIMIT_HITS, source.number("memory.memsw.failcnt"));
        sample.reclaims = sample.get(CGP_STAT_MEMORY_LIMIT_HITS).value_or(0);
    }
}

} // namespace

const Backend memory{plan_memory, read_memory_limits, sample_memory};

void prepare_memory(const Dir &dir) {
    // Before Linux 5.11 a limit might not cover the children. The write fails where it does
    // already.
    dir.try_write("memory.use_hierarchy", "1");
    // Without the note the own peak and the verdict are only less sharp.
    const NodeCounters now = node_counters();
    write_numbers_note(dir, node_note, {now.huge_faults, now.stalls});
}

bool node_may_have_killed(const Dir &dir) {
    const auto [charges, faults] =
        fields<2>(dir.read("memory.stat"), {"total_pgpgin", "total_pgfault"});
    const uint64_t cached = minus(charges.value_or(0), faults.value_or(0)) * page_sizes().base;
    return cached > 16 * MiB && node_counters_since(dir).stalls > 0;
}

bool kills_all_on_oom(const Dir &dir) {
    return read_numbers_note(dir, kill_all_note, 1).front() == 1;
}

uint64_t limit_hits(const Dir &dir) {
    return dir.read_number("memory.failcnt").value_or(0) +
           dir.read_number("memory.memsw.failcnt").value_or(0);
}

bool reached_limit(const Dir &dir) {
    // Charges are made in batches, so the peak can stop short of the limit.
    const auto reached = [&](const char *peak, const char *limit) {
        return dir.read_number(peak).value_or(0) + 2 * MiB >=
               dir.read_limit(limit).value_or(CGP_UNLIMITED);
    };
    return reached("memory.max_usage_in_bytes", memory_file) ||
           reached("memory.memsw.max_usage_in_bytes", both_file);
}

void reclaim(const Dir &dir, uint64_t bytes) {
    // force_empty takes no amount, so it only gets the last piece.
    const uint64_t rest = minus(dir.read_number("memory.usage_in_bytes").value_or(0), bytes);
    dir.try_write(rest > 0 ? memory_file : "memory.force_empty", std::to_string(rest));
}

} // namespace cgp::v1
