// The section "Memory" of the kernel's Documentation/admin-guide/cgroup-v2.rst.
//
// Limits: plan.take(LIMIT) gives what the caller asked for, if anything. plan.add queues a write,
// and writes happen in that order. plan.add(LIMIT, dir, FILE, TEXT) does both, and writes TEXT for
// "unlimited". read.limit takes "max" for unlimited. Tests can mask a feature, to run
// the code for kernels without it: may_use then says no.
//
// Statistics are in bytes, and absent if their file is missing. set_memory(lists, anon, file) sets
//     own      = the anon and unevictable lists      anon, shmem = as given
//     resident = own + min(file_mapped, file lists)  cache       = file - shmem - locked files
#include "hierarchy/events_file.hpp"
#include "hierarchy/v2/v2.hpp"
#include "host/system.hpp"

#include <algorithm>

namespace cgp::v2 {
namespace {

// Before Linux 5.17 there is no "oom_group_kill". The topmost cgroup that asks for such kills has
// had one, unless its kills may have been at a limit further down.
uint64_t infer_group_kills(const Dir &dir) {
    if (dir.read_number("memory.oom.group") != 1U || dir.read_number("../memory.oom.group") == 1U)
        return 0;
    const auto [kills, hits] =
        fields<2>(dir.try_read("memory.events").value_or(""), {"oom_kill", "oom"});
    return kills > 1U && hits == dir.read_field("memory.events.local", "oom") ? 1 : 0;
}

// memory.events covers the subtree, and memory.events.local this cgroup alone. "oom" counts the
// times that an allocation was about to fail at the limit. With memory.oom.group, "oom_kill" may
// count the first victim twice, once for each "oom_group_kill".
// A kernel without the second file counts locally in the first.
const EventsFile events({.file = "memory.events",
                         .local_file = "memory.events.local",
                         .local_option = &Mount::memory_localevents,
                         .event_key = "oom_kill",
                         .hit_key = "oom",
                         .repeat_key = "oom_group_kill",
                         .infer_repeats = infer_group_kills});

const NewerFile peak("memory.peak", "memory.current");
const NewerFile swap_peak("memory.swap.peak", "memory.swap.current");

// Before Linux 5.18 there is no "kernel".
uint64_t sum_of_kernel_parts(std::string_view stat) {
    uint64_t sum = 0;
    for (const auto part : fields<4>(stat, {"kernel_stack", "slab", "pagetables", "percpu"}))
        sum += part.value_or(0);
    return sum;
}

void sample_stat(std::string_view stat, Sample &sample) {
    const auto [anon, file, shmem, mapped, inactive_anon, active_anon, inactive_file, active_file,
                unevictable, kernel, faults, major_faults] =
        fields<12>(stat, {"anon", "file", "shmem", "file_mapped", "inactive_anon", "active_anon",
                          "inactive_file", "active_file", "unevictable", "kernel", "pgfault",
                          "pgmajfault"});
    if (!anon)
        return;
    sample.set_memory({.anon = inactive_anon.value_or(0) + active_anon.value_or(0),
                       .file = inactive_file.value_or(0) + active_file.value_or(0),
                       .unevictable = unevictable.value_or(0),
                       .file_mapped = mapped.value_or(0),
                       .shmem = shmem.value_or(0)},
                      *anon, file.value_or(0));
    sample.set(CGP_STAT_MEMORY_KERNEL_BYTES, kernel ? *kernel : sum_of_kernel_parts(stat));
    sample.set(CGP_STAT_PAGE_FAULTS, faults);
    sample.set(CGP_STAT_MAJOR_FAULTS, major_faults);
}

// Through the source, which keeps the files open for the next sample.
bool host_has_huge_pages(Source &source) {
    const std::vector<std::string> &files = huge_page_pool_files();
    return std::any_of(files.begin(), files.end(),
                       [&](const std::string &file) { return source.number(file.c_str()) > 0U; });
}

// The mount option memory_hugetlb_accounting adds hugetlb pages to memory.current and memory.peak.
// They have statistics of their own, and must not count twice.
void leave_out_hugetlb(Source &source, std::optional<uint64_t> huge, Sample &sample) {
    // memory.stat has them from Linux 6.13. Before, they are the sum of hugetlb.*.current.
    if (!huge)
        huge = hugetlb_usage(source);
    sample.charged_hugetlb = huge.value_or(0);
    if (const auto charged = sample.get(CGP_STAT_MEMORY_CHARGED_BYTES))
        sample.set(CGP_STAT_MEMORY_CHARGED_BYTES, minus(*charged, sample.charged_hugetlb),
                   huge ? CGP_QUALITY_EXACT : CGP_QUALITY_UPPER_BOUND);
    // Nothing tells how many there were at the peak.
    sample.set(CGP_STAT_MEMORY_PEAK_BYTES, sample.get(CGP_STAT_MEMORY_PEAK_BYTES),
               CGP_QUALITY_UPPER_BOUND);
}

class MemoryController final : public Memory {
public:
    void plan(const DirPtr &dir, Plan &plan) const override {
        if (plan.take(CGP_LIMIT_SWAPPINESS).value_or(CGP_UNLIMITED) != CGP_UNLIMITED)
            plan.unsupported(CGP_LIMIT_SWAPPINESS, "cgroup v2 has no swappiness",
                             "set a swap limit instead, or vm.swappiness for the node");
        // Swap first: lowering memory.max pushes pages out under the swap limit of that moment.
        if (plan.may_use(CGP_FEATURE_SWAP))
            plan.add(CGP_LIMIT_SWAP_MAX_BYTES, dir, "memory.swap.max", "max");
        else
            plan.no_swap_accounting(plan.take(CGP_LIMIT_SWAP_MAX_BYTES).value_or(CGP_UNLIMITED));
        plan.add(CGP_LIMIT_OOM_KILL_ALL, dir, "memory.oom.group", "0");
        plan.add(CGP_LIMIT_MEMORY_LOW_BYTES, dir, "memory.low", "0");
        plan.add(CGP_LIMIT_MEMORY_MAX_BYTES, dir, "memory.max", "max");
        plan.add(CGP_LIMIT_MEMORY_HIGH_BYTES, dir, "memory.high", "max");
    }

    void read_limits(const LimitReader &read) const override {
        read.limit(CGP_LIMIT_MEMORY_MAX_BYTES, "memory.max");
        read.limit(CGP_LIMIT_MEMORY_HIGH_BYTES, "memory.high");
        // CGP_UNLIMITED stands for the default, which here is 0. "max" protects everything.
        if (read.wants(CGP_LIMIT_MEMORY_LOW_BYTES))
            if (const auto low = read.dir.read_limit("memory.low"))
                read.limits.record(CGP_LIMIT_MEMORY_LOW_BYTES,
                                   *low == 0 ? CGP_UNLIMITED : std::min(*low, largest_limit));
        read.limit(CGP_LIMIT_SWAP_MAX_BYTES, "memory.swap.max");
        read.number(CGP_LIMIT_OOM_KILL_ALL, "memory.oom.group");
    }

    void sample(Source &source, Sample &sample) const override {
        const bool kinds = sample.wants_kind(CGP_SAMPLE_MEMORY);
        const bool peaks = sample.wants_memory_peak();
        if (peaks && source.may_use(CGP_FEATURE_MEMORY_PEAK))
            sample.set(CGP_STAT_MEMORY_PEAK_BYTES, peak.number(source));
        // Peaks that the kernel does not keep are sampled from memory.current.
        const bool current = sample.wants_kind(CGP_SAMPLE_CHARGED | CGP_SAMPLE_SWAP) ||
                             (peaks && !sample.get(CGP_STAT_MEMORY_PEAK_BYTES));
        const bool has_hugetlb = (kinds || current) && source.mount().memory_hugetlb_accounting &&
                                 host_has_huge_pages(source);
        const std::string_view stat = kinds || has_hugetlb ? source.read("memory.stat") : "";
        const auto huge = has_hugetlb ? field(stat, "hugetlb") : std::nullopt;
        if (kinds)
            sample_stat(stat, sample);
        if (current)
            sample.set(CGP_STAT_MEMORY_CHARGED_BYTES, source.number("memory.current"));
        if (has_hugetlb)
            leave_out_hugetlb(source, huge, sample);
        if (sample.wants_kind(CGP_SAMPLE_SWAP) && source.may_use(CGP_FEATURE_SWAP)) {
            sample.set(CGP_STAT_SWAP_BYTES, source.number("memory.swap.current"));
            if (sample.wants({CGP_STAT_SWAP_PEAK_BYTES}) && source.may_use(CGP_FEATURE_MEMORY_PEAK))
                sample.set(CGP_STAT_SWAP_PEAK_BYTES, swap_peak.number(source));
        }
        // With memory_localevents the file leaves the children out. The kills are then summed by a
        // walk, and the other two are unknown.
        if (sample.wants_kind(CGP_SAMPLE_OOM) &&
            !(source.mount().memory_localevents && source.dir().has_children())) {
            const auto [hits, ooms, kills] =
                fields<3>(source.read("memory.events"), {"max", "oom", "oom_kill"});
            sample.set(CGP_STAT_MEMORY_LIMIT_HITS, hits);
            sample.set(CGP_STAT_OOM_EVENTS, ooms);
            sample.set(CGP_STAT_OOM_KILLS, kills);
        }
    }

    uint32_t features(const Dir &dir) const override {
        return feature_if(dir.has("memory.peak"), CGP_FEATURE_MEMORY_PEAK) |
               feature_if(dir.has("memory.swap.max"), CGP_FEATURE_SWAP) |
               feature_if(dir.has("memory.events.local"), CGP_FEATURE_LOCAL_EVENTS) |
               feature_if(dir.has("memory.reclaim"), CGP_FEATURE_RECLAIM);
    }

    uint64_t limit(const Dir &dir) const override {
        return dir.read_limit("memory.max").value_or(CGP_UNLIMITED);
    }
    uint64_t charged(const Dir &dir) const override {
        return dir.read_number("memory.current").value_or(0);
    }
    std::optional<uint64_t> charged_peak(const Dir &dir) const override {
        return dir.read_number("memory.peak");
    }
    std::optional<uint64_t> shmem(const Dir &dir) const override {
        return dir.read_field("memory.stat", "shmem");
    }
    std::optional<uint64_t> local_shmem(const Dir & /*dir*/) const override { return std::nullopt; }

    uint64_t refaulted(const Dir &dir) const override {
        // Linux 5.9 split the last of these into the other two.
        uint64_t pages = 0;
        for (const auto part : fields<3>(
                 dir.try_read("memory.stat").value_or(""),
                 {"workingset_refault_anon", "workingset_refault_file", "workingset_refault"}))
            pages += part.value_or(0);
        return pages * page_sizes().base;
    }

    bool has_memory_high() const override { return true; }

    std::optional<Shortage::Limit> limit_reached(const Dir &dir) const override {
        const auto [high_hits, max_hits] = fields<2>(events.read_local(dir), {"high", "max"});
        const auto high = high_hits > 0U ? dir.read_limit("memory.high") : std::nullopt;
        if (high && *high != CGP_UNLIMITED)
            return Shortage::Limit{.bytes = *high, .throttles = true};
        if (const uint64_t max = max_hits > 0U ? limit(dir) : CGP_UNLIMITED; max != CGP_UNLIMITED)
            return Shortage::Limit{.bytes = max};
        return std::nullopt;
    }

    // Best effort: memory.reclaim gives EAGAIN if it frees less.
    void reclaim(const Dir &dir, uint64_t bytes, uint32_t masked) const override {
        if ((masked & CGP_FEATURE_RECLAIM) == 0 && dir.has("memory.reclaim")) {
            dir.try_write("memory.reclaim", std::to_string(bytes));
        } else if (const auto before = dir.try_read("memory.high")) {
            dir.try_write("memory.high", std::to_string(minus(charged(dir), bytes)));
            dir.try_write("memory.high", *before);
        }
    }
};

// memory.events leaves nothing to infer.
class KernelOomKiller final : public OomKiller {
public:
    bool counts_oom_events() const override { return true; }
    bool peak_reached_limit(const Dir & /*dir*/) const override { return false; }
    bool global_oom_possible(const Dir & /*dir*/) const override { return false; }
    Fd open_eventfd(const Dir & /*dir*/) const override { return {}; }
    bool has_oom_group() const override { return true; }
    bool emulates_oom_group(const Dir & /*dir*/) const override { return false; }
};

const MemoryController controller;
const KernelOomKiller killer;

} // namespace

const Memory &memory = controller;
const OomKiller &oom_killer = killer;
const EventCounter &oom_kills = events;

} // namespace cgp::v2
