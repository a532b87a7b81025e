// The kernel's manual: Documentation/admin-guide/cgroup-v1/memory.rst.
//
// Limits: plan.take(LIMIT) gives what the caller asked for, if anything. plan.add queues a write,
// and writes happen in that order. plan.add(LIMIT, dir, FILE, TEXT) does both, and writes TEXT for
// "unlimited". read.limit takes 2^62 and more for unlimited. Tests can mask a feature, to run
// the code for kernels without it: may_use then says no.
//
// Statistics are in bytes, and absent if their file is missing. set_memory(lists, anon, file) sets
//     own      = the anon and unevictable lists      anon, shmem = as given
//     resident = own + min(file_mapped, file lists)  cache       = file - shmem - locked files
#include "hierarchy/v1/v1.hpp"
#include "hierarchy/xattr.hpp"
#include "host/system.hpp"
#include "model/size.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <fcntl.h>
#include <sys/eventfd.h>

namespace cgp::v1 {
namespace {

constexpr const char *limit_file = "memory.limit_in_bytes";
constexpr const char *peak_file = "memory.max_usage_in_bytes";
// "memsw" is memory plus swap. These files exist only where the kernel accounts swap.
constexpr const char *memsw_limit_file = "memory.memsw.limit_in_bytes";
constexpr const char *memsw_peak_file = "memory.memsw.max_usage_in_bytes";

constexpr const char *kill_all_xattr = "kill_all";
constexpr const char *stalls_xattr = "node";

uint64_t swap_alone(uint64_t memory_limit, uint64_t memsw_limit) {
    return memsw_limit == CGP_UNLIMITED ? CGP_UNLIMITED : minus(memsw_limit, memory_limit);
}

void plan_memory_and_swap(const DirPtr &dir, Plan &plan) {
    constexpr const char *advice =
        "the job holds more than that: choose a higher limit, or force the change";
    const auto new_memory = plan.take(CGP_LIMIT_MEMORY_MAX_BYTES);
    const auto new_swap = plan.take(CGP_LIMIT_SWAP_MAX_BYTES);
    if (!new_memory && !new_swap)
        return;
    const auto add_memory = [&] {
        plan.add(CGP_LIMIT_MEMORY_MAX_BYTES, dir, limit_file, "-1", advice);
    };
    const auto old_memsw =
        plan.may_use(CGP_FEATURE_SWAP) ? dir->read_limit(memsw_limit_file) : std::nullopt;
    if (!old_memsw) {
        plan.no_swap_accounting(new_swap.value_or(CGP_UNLIMITED));
        return add_memory();
    }

    const uint64_t old_memory = dir->read_limit(limit_file).value_or(CGP_UNLIMITED);
    const uint64_t memory_limit = new_memory.value_or(old_memory);
    const uint64_t swap = new_swap.value_or(swap_alone(old_memory, *old_memsw));
    if (memory_limit == CGP_UNLIMITED)
        plan.no_swap_limit(swap, "cgroup v1 limits swap only together with memory",
                           "set a memory limit too, or lift the swap limit");
    const uint64_t memsw = memory_limit == CGP_UNLIMITED || swap == CGP_UNLIMITED
                               ? CGP_UNLIMITED
                               : memory_limit + swap;
    // The kernel wants memory <= memsw after each write.
    if (memsw < *old_memsw)
        add_memory();
    if (memsw != *old_memsw)
        plan.add(
            {CGP_LIMIT_SWAP_MAX_BYTES, dir, memsw_limit_file, limit_text(memsw, "-1"), advice});
    if (memsw >= *old_memsw)
        add_memory();
}

void read_memory_and_swap(const LimitReader &read) {
    const auto memory_limit = read.dir.read_limit(limit_file);
    read.limits.record(CGP_LIMIT_MEMORY_MAX_BYTES, memory_limit);
    if (!memory_limit || !read.wants(CGP_LIMIT_SWAP_MAX_BYTES))
        return;
    if (const auto memsw = read.dir.read_limit(memsw_limit_file))
        read.limits.record(CGP_LIMIT_SWAP_MAX_BYTES, swap_alone(*memory_limit, *memsw));
}

// The keys with "total_" cover the subtree, and come last.
std::string_view totals_in(std::string_view stat) {
    return stat.substr(std::min(stat.find("total_"), stat.size()));
}

std::optional<uint64_t> refault_bytes(std::optional<uint64_t> anon, std::optional<uint64_t> file) {
    return file ? std::optional((anon.value_or(0) + *file) * page_sizes().base) : std::nullopt;
}

void sample_stat(std::string_view stat, Sample &sample) {
    const auto [anon, cache, shmem, mapped, inactive_anon, active_anon, inactive_file, active_file,
                unevictable, faults, major_faults, anon_refaults, file_refaults] =
        fields<13>(stat,
                   {"total_rss", "total_cache", "total_shmem", "total_mapped_file",
                    "total_inactive_anon", "total_active_anon", "total_inactive_file",
                    "total_active_file", "total_unevictable", "total_pgfault", "total_pgmajfault",
                    "total_workingset_refault_anon", "total_workingset_refault_file"});
    if (!anon)
        return;
    sample.set_memory({.anon = inactive_anon.value_or(0) + active_anon.value_or(0),
                       .file = inactive_file.value_or(0) + active_file.value_or(0),
                       .unevictable = unevictable.value_or(0),
                       .file_mapped = mapped.value_or(0),
                       .shmem = shmem.value_or(0)},
                      *anon, cache.value_or(0));
    sample.set(CGP_STAT_PAGE_FAULTS, faults);
    sample.set(CGP_STAT_MAJOR_FAULTS, major_faults);
    sample.refault_bytes = refault_bytes(anon_refaults, file_refaults);
}

// Charges are made in batches of up to 64 pages, so a peak can stop this far short of the limit.
uint64_t charge_batch() {
    return std::max(2 * MiB, 64 * page_sizes().base);
}

void sample_limit_hits(Source &source, Sample &sample) {
    const auto memsw_hits = source.number("memory.memsw.failcnt");
    // Many kernels leave that at 0. The hits are then unknown, once the limit has been reached.
    if (memsw_hits == 0U &&
        source.number(memsw_peak_file).value_or(0) + charge_batch() >=
            parse_kernel_limit(source.read(memsw_limit_file)).value_or(CGP_UNLIMITED))
        return;
    sample.add(CGP_STAT_MEMORY_LIMIT_HITS, source.number("memory.failcnt"));
    sample.add(CGP_STAT_MEMORY_LIMIT_HITS, memsw_hits);
}

class MemoryController final : public Memory {
public:
    void prepare(const Dir &dir, bool fresh) const override {
        if (!fresh)
            return;
        // Before Linux 5.11 this could be 0, so that a limit left out the children.
        dir.try_write("memory.use_hierarchy", "1");
        // A child inherits this, and its job would hang at the limit instead of being killed.
        if (dir.read_field("memory.oom_control", "oom_kill_disable") == 1U)
            dir.write("memory.oom_control", "0");
        // Saves the host's sum of allocstall_* in /proc/vmstat, for global_oom_possible. A failure
        // only makes that more cautious. The first number is unused.
        write_xattr_numbers(dir, stalls_xattr, {0, allocation_stalls()});
    }

    void plan(const DirPtr &dir, Plan &plan) const override {
        if (plan.take(CGP_LIMIT_MEMORY_HIGH_BYTES).value_or(CGP_UNLIMITED) != CGP_UNLIMITED)
            plan.unsupported(CGP_LIMIT_MEMORY_HIGH_BYTES, "cgroup v1 cannot throttle memory",
                             "set memory_max_bytes instead, or use cgroup v2");
        if (const auto swappiness = plan.take(CGP_LIMIT_SWAPPINESS)) {
            const uint64_t value = *swappiness != CGP_UNLIMITED
                                       ? *swappiness
                                       : dir->read_number("../memory.swappiness").value_or(60);
            plan.add({CGP_LIMIT_SWAPPINESS, dir, "memory.swappiness", std::to_string(value),
                      "give at most 100, as kernels before 5.8 demand"});
        }
        // v1 has no memory.oom.group. group/oom_group.cpp does its work where this is set.
        if (const auto all = plan.take(CGP_LIMIT_OOM_KILL_ALL))
            plan.add({.key = CGP_LIMIT_OOM_KILL_ALL,
                      .dir = dir,
                      .file = kill_all_xattr,
                      .value = *all == 1 ? "1" : "0",
                      .xattr = true});
        plan.add(CGP_LIMIT_MEMORY_LOW_BYTES, dir, "memory.soft_limit_in_bytes", "-1");
        plan_memory_and_swap(dir, plan);
    }

    void read_limits(const LimitReader &read) const override {
        if (read.wants(CGP_LIMIT_MEMORY_MAX_BYTES) || read.wants(CGP_LIMIT_SWAP_MAX_BYTES))
            read_memory_and_swap(read);
        read.limit(CGP_LIMIT_MEMORY_LOW_BYTES, "memory.soft_limit_in_bytes");
        read.number(CGP_LIMIT_SWAPPINESS, "memory.swappiness");
        if (read.wants(CGP_LIMIT_OOM_KILL_ALL) && read.dir.alive())
            read.limits.record(CGP_LIMIT_OOM_KILL_ALL,
                               oom_killer.emulates_oom_group(read.dir) ? 1 : 0);
    }

    void sample(Source &source, Sample &sample) const override {
        const bool kinds = sample.wants_kind(CGP_SAMPLE_MEMORY);
        const bool swap = sample.wants_kind(CGP_SAMPLE_SWAP) && source.may_use(CGP_FEATURE_SWAP);
        const bool peaks = source.may_use(CGP_FEATURE_MEMORY_PEAK);
        if (peaks && sample.wants_memory_peak())
            sample.set(CGP_STAT_MEMORY_PEAK_BYTES, source.number(peak_file));
        if (swap && peaks && sample.wants({CGP_STAT_MEMORY_AND_SWAP_PEAK_BYTES}))
            sample.set(CGP_STAT_MEMORY_AND_SWAP_PEAK_BYTES, source.number(memsw_peak_file));
        if (kinds || swap) {
            const std::string_view stat = totals_in(source.read("memory.stat"));
            if (swap)
                sample.set(CGP_STAT_SWAP_BYTES, field(stat, "total_swap"));
            if (kinds)
                sample_stat(stat, sample);
        }
        if (sample.wants({CGP_STAT_MEMORY_KERNEL_BYTES}))
            sample.set(CGP_STAT_MEMORY_KERNEL_BYTES, source.number("memory.kmem.usage_in_bytes"));
        if (sample.wants_kind(CGP_SAMPLE_CHARGED) || !peaks)
            sample.set(CGP_STAT_MEMORY_CHARGED_BYTES, source.number("memory.usage_in_bytes"));
        if (sample.wants_kind(CGP_SAMPLE_OOM)) {
            if (sample.wants({CGP_STAT_MEMORY_LIMIT_HITS}))
                sample_limit_hits(source, sample);
            // Of this cgroup alone. group/counters.cpp adds those below it.
            sample.set(CGP_STAT_OOM_KILLS, field(source.read("memory.oom_control"), "oom_kill"));
        }
    }

    uint32_t features(const Dir &dir) const override {
        return feature_if(dir.has(peak_file), CGP_FEATURE_MEMORY_PEAK) |
               feature_if(dir.has(memsw_limit_file), CGP_FEATURE_SWAP);
    }

    uint64_t limit(const Dir &dir) const override {
        return dir.read_limit(limit_file).value_or(CGP_UNLIMITED);
    }
    uint64_t charged(const Dir &dir) const override {
        return dir.read_number("memory.usage_in_bytes").value_or(0);
    }
    std::optional<uint64_t> charged_peak(const Dir &dir) const override {
        return dir.read_number(peak_file);
    }
    std::optional<uint64_t> shmem(const Dir &dir) const override {
        return dir.read_field("memory.stat", "total_shmem");
    }
    std::optional<uint64_t> local_shmem(const Dir &dir) const override {
        return dir.read_field("memory.stat", "shmem");
    }

    uint64_t refaulted(const Dir &dir) const override {
        const auto [anon, file, both, major_faults] =
            fields<4>(dir.try_read("memory.stat").value_or(""),
                      {"total_workingset_refault_anon", "total_workingset_refault_file",
                       "total_workingset_refault", "total_pgmajfault"});
        // Old kernels show no refaults on v1. A major fault reads the pages around it too.
        constexpr uint64_t usual_read_ahead = 128 * KiB;
        return refault_bytes(anon, file ? file : both)
            .value_or(major_faults.value_or(0) * usual_read_ahead);
    }

    bool has_memory_high() const override { return false; }

    std::optional<Shortage::Limit> limit_reached(const Dir &dir) const override {
        const bool hit = oom_kills.limit_hits(dir) > 0 || oom_killer.peak_reached_limit(dir);
        const uint64_t bytes = hit ? limit(dir) : CGP_UNLIMITED;
        if (bytes == CGP_UNLIMITED)
            return std::nullopt;
        return Shortage::Limit{.bytes = bytes};
    }

    void reclaim(const Dir &dir, uint64_t bytes, uint32_t /*masked*/) const override {
        // force_empty takes no amount, so a part is reclaimed by lowering the limit for a moment.
        const uint64_t rest = minus(charged(dir), bytes);
        const uint64_t before = limit(dir);
        if (rest == 0)
            dir.try_write("memory.force_empty", "0");
        else if (rest < before && dir.try_write(limit_file, std::to_string(rest)) == 0)
            dir.try_write(limit_file, limit_text(before, "-1"));
    }
};

// The kernel counts a kill in the victim's cgroup alone, and forgets it with that cgroup.
class OomControl final : public OomKiller, public EventCounter {
public:
    std::optional<Count> local(const Dir &dir) const override {
        const auto kills = dir.read_field("memory.oom_control", "oom_kill");
        return kills ? std::optional(Count{*kills}) : std::nullopt;
    }

    uint64_t limit_hits(const Dir &dir) const override {
        return dir.read_number("memory.failcnt").value_or(0) +
               dir.read_number("memory.memsw.failcnt").value_or(0);
    }

    bool counts_oom_events() const override { return false; }

    bool peak_reached_limit(const Dir &dir) const override {
        const auto reached = [&](const char *peak, const char *limit) {
            return dir.read_number(peak).value_or(0) + charge_batch() >=
                   dir.read_limit(limit).value_or(CGP_UNLIMITED);
        };
        return reached(peak_file, limit_file) || reached(memsw_peak_file, memsw_limit_file);
    }

    bool global_oom_possible(const Dir &dir) const override {
        // Charges without a fault are page cache from read and write, which raises failcnt too.
        const auto [charges, faults] =
            fields<2>(dir.read("memory.stat"), {"total_pgpgin", "total_pgfault"});
        const uint64_t cached = minus(charges.value_or(0), faults.value_or(0)) * page_sizes().base;
        return cached > 16 * MiB &&
               allocation_stalls() > read_xattr_numbers(dir, stalls_xattr, 2)[1];
    }

    Fd open_eventfd(const Dir &dir) const override {
        Fd signal(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
        if (!signal)
            throw os_error(errno, "cannot make a descriptor for events");
        const Fd control = dir.open_file("memory.oom_control", O_RDONLY);
        const std::string command = fmt::format("{} {}", signal.get(), control.get());
        // A real-time kernel refuses.
        return dir.try_write("cgroup.event_control", command) == 0 ? std::move(signal) : Fd();
    }

    bool has_oom_group() const override { return false; }
    bool emulates_oom_group(const Dir &dir) const override {
        return read_xattr_numbers(dir, kill_all_xattr, 1).front() == 1;
    }
};

const MemoryController controller;
const OomControl oom_control;

} // namespace

const Memory &memory = controller;
const OomKiller &oom_killer = oom_control;
const EventCounter &oom_kills = oom_control;

} // namespace cgp::v1
