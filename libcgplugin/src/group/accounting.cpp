#include "group/accounting.hpp"

#include "group/counters.hpp"
#include "group/gpus.hpp"
#include "group/leftovers.hpp"
#include "group/limits.hpp"
#include "hierarchy/xattr.hpp"
#include "host/system.hpp"

#include <algorithm>
#include <cerrno>
#include <fcntl.h>
#include <unistd.h>

namespace cgp {
namespace {

constexpr const char *peaks_xattr = "peaks";

// Reads through the files that the handle keeps, and opens the directory only if it must.
class CgroupSource final : public Source {
public:
    CgroupSource(Group &group, const Group::Cgroup &cgroup, bool keep)
        : group_(group), cgroup_(cgroup), keep_(keep) {}

    std::string_view read(const char *file) override {
        if (group_.context().settings().keeps_files) {
            auto text = dir().try_read(file);
            missed_ = missed_ || !text;
            return text_ = std::move(text).value_or("");
        }
        auto &files = group_.cache.files;
        const std::string_view name = file;
        const auto kept = std::find_if(files.begin(), files.end(), [&](const auto &entry) {
            return entry.cgroup == &cgroup_ && entry.name == name;
        });
        if (kept != files.end()) {
            if (read_record(kept->fd.get(), text_) == 0)
                return text_;
            files.erase(kept);
            group_.context().budget().release(1);
        }
        Fd fd = dir().try_open(file, O_RDONLY);
        const int failure = fd ? read_record(fd.get(), text_) : errno;
        if (means_gone(failure) || failure == EOPNOTSUPP) {
            missed_ = true;
            return {};
        }
        if (failure != 0)
            throw os_error(failure, "cannot read a control file", join(dir().path(), file));
        if (keep_) {
            Group::Cache::File entry{&cgroup_, file, std::move(fd)};
            files.reserve(files.size() + 1);
            if (group_.context().budget().claim())
                files.push_back(std::move(entry));
        }
        return text_;
    }

    const Dir &dir() override {
        if (!dir_)
            dir_ = group_.dir(cgroup_);
        return *dir_;
    }
    const Mount &mount() const override { return cgroup_.hierarchy->mount; }
    bool may_use(uint32_t feature) const override { return group_.context().may_use(feature); }
    HostFacts &host_facts() override { return group_.context().host_facts(); }
    // A missing file must not pass for an absent statistic when the whole group has gone.
    bool vanished() { return missed_ && !dir().alive(); }

private:
    Group &group_;
    const Group::Cgroup &cgroup_;
    bool keep_;
    bool missed_ = false;
    DirPtr dir_;
    std::string text_;
};

void read_controllers(Group &group, bool keep, Sample &result) {
    for (const Group::Cgroup &cgroup : group.cgroups()) {
        CgroupSource source(group, cgroup, keep);
        cgroup.version().each_controller(
            cgroup.hierarchy->controllers,
            [&](const Controller &each) { each.sample(source, result); });
        if (source.vanished())
            throw group.gone();
    }
}

// The kernel adds each CPU's changes to memory.stat only once they make up a batch or two.
uint64_t statistics_lag() {
    static const uint64_t lag = uint64_t{128} * ::sysconf(_SC_NPROCESSORS_CONF) * page_sizes().base;
    return lag;
}

// Reads the kernel's statistics, with the probe's if the two agree.
Sample read_checked(Group &group, const Selection &selection, bool keep) {
    Context &context = group.context();
    const Group::Cgroup *memory = group.cgroup(CGP_CONTROLLER_MEMORY);
    const Sample empty{{}, selection};
    const bool wanted = empty.wants_memory_peak() && memory != nullptr &&
                        context.may_use(CGP_FEATURE_MEMORY_PROBE) &&
                        group.cache.peaks.trusts_probe();
    const uint64_t inode = wanted ? Group::inode(*memory) : 0;
    // memory.stat can be stale during another reader's flush. Retry, since distrust is permanent.
    constexpr uint32_t patience_ms = 200;
    // The first attempt does without this, which only makes the comparison stricter.
    std::optional<Probed> before;
    for (Deadline deadline(patience_ms);; before = context.probe().read(inode)) {
        const bool last = before && deadline.passed();
        Sample result = empty;
        read_controllers(group, keep, result);
        const auto after = wanted ? context.probe().read(inode) : std::nullopt;
        if (!after)
            return result;
        if (probe_agrees(before.value_or(*after), result, *after, statistics_lag()))
            result.probed = after;
        else if (last)
            group.cache.peaks.distrust_probe();
        if (result.probed || last)
            return result;
        deadline.pause();
    }
}

// Where nothing keeps a peak, a kill shows that samples have missed it.
std::optional<uint64_t> limit_at_kill(const Group &group, const Sample &sample) {
    if (!sample.lists || !sample.wants_memory_peak() || sample.probed ||
        sample.get(CGP_STAT_MEMORY_PEAK_BYTES) || count(group, Counter::oom_kills).value_or(0) == 0)
        return std::nullopt;
    const auto limit = read_limits(group, true, limit_keys({CGP_LIMIT_MEMORY_MAX_BYTES}))
                           .get(CGP_LIMIT_MEMORY_MAX_BYTES);
    return limit != CGP_UNLIMITED ? limit : std::nullopt;
}

} // namespace

void require_probe(Context &context) {
    context.check_writable();
    if ((context.root().controllers() & CGP_CONTROLLER_MEMORY) == 0)
        throw context.root().lack_of(CGP_CONTROLLER_MEMORY);
    if (!context.may_use(CGP_FEATURE_MEMORY_PROBE))
        throw Error(CGP_E_UNSUPPORTED, "the context was opened without the memory probe",
                    "take CGP_FEATURE_MEMORY_PROBE out of its masked features");
    context.probe().require(context.deadline());
}

void follow_memory(Group &group) {
    Context &context = group.context();
    const Group::Cgroup *cgroup = group.cgroup(CGP_CONTROLLER_MEMORY);
    if (cgroup == nullptr || !context.may_use(CGP_FEATURE_MEMORY_PROBE))
        return;
    try {
        // Its name is cheaper to look up than a file in a new cgroup.
        context.probe().follow(
            *group.dir(*cgroup), [&] { return group.owns_name(*cgroup); }, context.deadline());
        if (context.settings().has(CGP_CONTEXT_KEEP_PROBE))
            context.probe().keep_for(*cgroup->hierarchy->dir, context.deadline());
    } catch (const Error &) {
        // The job is confined all the same, and cgp_context_check_probe gives the reason.
    }
}

Sample sample(Group &group, const Selection &selection, bool repeated) {
    const Settings &settings = group.context().settings();
    const std::lock_guard one_thread(group.cache.mutex);
    Peaks &peaks = group.cache.peaks;
    // Loaded before the kernel is read, so that no stored sample is newer than ours.
    const DirPtr shared = settings.has(CGP_CONTEXT_SHARE_PEAKS) && Peaks::concern(selection)
                              ? group.dir(group.main_cgroup())
                              : nullptr;
    if (shared)
        peaks.merge(read_xattr_numbers(*shared, peaks_xattr));

    Sample result = read_checked(group, selection, repeated);
    result.limit_at_kill = limit_at_kill(group, result);
    if (result.wants({CGP_STAT_OOM_KILLS}) &&
        !is_whole_count(group, Counter::oom_kills, result.get(CGP_STAT_OOM_KILLS)))
        result.set(CGP_STAT_OOM_KILLS, processes_killed(group));
    if (result.wants({CGP_STAT_FORKS_REFUSED}) &&
        !is_whole_count(group, Counter::refused_forks, result.get(CGP_STAT_FORKS_REFUSED)))
        result.set(CGP_STAT_FORKS_REFUSED, count(group, Counter::refused_forks));
    if (const Group::Cgroup *memory = group.cgroup(CGP_CONTROLLER_MEMORY);
        memory != nullptr && result.wants({CGP_STAT_MEMORY_LEFT_BYTES}))
        result.set(CGP_STAT_MEMORY_LEFT_BYTES,
                   left_shared_memory(*group.dir(*memory), memory->version(),
                                      result.get(CGP_STAT_MEMORY_SHMEM_BYTES)));
    if (result.wants_kind(CGP_SAMPLE_GPU))
        sample_gpus(group, result);
    peaks.observe(result);

    if (shared && !settings.has(CGP_CONTEXT_READ_ONLY)) {
        peaks.merge(read_xattr_numbers(*shared, peaks_xattr));
        write_xattr_numbers(*shared, peaks_xattr, peaks.save());
    }
    result.keep(selection);
    // Then nothing has shown that the group is still there.
    if (result.empty())
        group.check_exists();
    return result;
}

} // namespace cgp
