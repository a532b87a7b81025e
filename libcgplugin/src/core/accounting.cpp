#include "core/accounting.hpp"

#include "core/backends.hpp"
#include "core/evidence.hpp"
#include "model/names.hpp"
#include "sys/host.hpp"
#include "sys/notes.hpp"

#include <algorithm>
#include <cerrno>
#include <fcntl.h>

namespace cgp {
namespace {

constexpr const char *peaks_note = "peaks";

// Reads through the files that the handle keeps, and opens the directory only if it must.
class PartSource final : public Source {
public:
    PartSource(Group &group, const Group::Part &part, bool keep)
        : group_(group), part_(part), keep_(keep) {}

    std::string_view read(const char *file) override {
        auto &files = group_.cache.files;
        const auto kept = std::find_if(files.begin(), files.end(), [&](const auto &entry) {
            return entry.part == &part_ && entry.name == file;
        });
        if (kept != files.end()) {
            if (read_record(kept->fd.get(), text_) == 0)
                return text_;
            files.erase(kept);
            group_.context().release_descriptors(1);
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
            Group::Cache::File entry{&part_, file, std::move(fd)};
            files.reserve(files.size() + 1);
            if (group_.context().keep_descriptor())
                files.push_back(std::move(entry));
        }
        return text_;
    }

    const Dir &dir() override {
        if (!dir_)
            dir_ = group_.dir(part_);
        return *dir_;
    }
    bool may_use(uint32_t feature) const override { return group_.context().may_use(feature); }
    // A missing file must not pass for an absent statistic when the whole group has gone.
    bool vanished() { return missed_ && !dir().alive(); }

private:
    Group &group_;
    const Group::Part &part_;
    bool keep_;
    bool missed_ = false;
    DirPtr dir_;
    std::string text_;
};

void read_controllers(Group &group, uint32_t what, bool keep, Sample &result) {
    for (const Group::Part &part : group.parts()) {
        PartSource source(group, part, keep);
        for (uint32_t controller = 1; controller <= CGP_CONTROLLER_UNIFIED; controller <<= 1) {
            const Backend *backend = backend_of(controller & part.tree->controllers, part.v2());
            if (backend != nullptr && backend->sample != nullptr)
                backend->sample(source, what, result);
        }
        if (source.vanished())
            throw group.gone();
    }
}

} // namespace

Stats sample(Group &group, uint32_t what, bool repeated) {
    const Settings &settings = group.context().settings();
    const std::lock_guard one_thread(group.cache.mutex);
    Peaks &peaks = group.cache.peaks;
    // Loaded before the kernel is read, so that no stored sample is newer than ours.
    const DirPtr shared =
        settings.has(CGP_CONTEXT_SHARE_PEAKS) ? group.dir(group.main_part()) : nullptr;
    if (shared)
        peaks.merge(read_numbers_note(*shared, peaks_note));

    Sample result;
    read_controllers(group, what, repeated, result);
    if ((what & CGP_SAMPLE_OOM) != 0 && !kernel_sums(group, Counter::oom_kills))
        result.set(CGP_STAT_OOM_KILLS, count(group, Counter::oom_kills));
    if ((what & CGP_SAMPLE_PIDS) != 0)
        result.set(CGP_STAT_FORKS_REFUSED, count(group, Counter::refused_forks));
    peaks.observe(result, page_sizes());

    if (shared && !settings.has(CGP_CONTEXT_READ_ONLY)) {
        peaks.merge(read_numbers_note(*shared, peaks_note));
        write_numbers_note(*shared, peaks_note, peaks.save());
    }
    result.keep(what);
    return static_cast<const Stats &>(result);
}

} // namespace cgp
