#include "hierarchy/events_file.hpp"

#include "base/files.hpp"

namespace cgp {

std::string EventsFile::read_local(const Dir &dir) const {
    auto text = local_file_.exists(dir) ? dir.try_read(names_.local_file) : std::nullopt;
    return text ? std::move(*text) : dir.try_read(names_.file).value_or("");
}

std::optional<EventCounter::Count> EventsFile::local(const Dir &dir) const {
    auto [events, repeats] = fields<2>(read_local(dir), {names_.event_key, names_.repeat_key});
    if (events && !repeats && names_.infer_repeats != nullptr)
        repeats = names_.infer_repeats(dir);
    return events ? std::optional(Count{*events, repeats.value_or(0)}) : std::nullopt;
}

uint64_t EventsFile::limit_hits(const Dir &dir) const {
    return field(read_local(dir), names_.hit_key).value_or(0);
}

bool EventsFile::has_totals(const Mount &mount, const std::function<DirPtr()> &open) const {
    if (!mount.v2 || mount.*names_.local_option)
        return false;
    const std::optional<bool> known = local_file_.known();
    return known ? *known : local_file_.exists(*open());
}

std::optional<EventCounter::Count> EventsFile::total(const Dir &dir) const {
    const auto [events, repeats] =
        fields<2>(dir.try_read(names_.file).value_or(""), {names_.event_key, names_.repeat_key});
    if (!events)
        return std::nullopt;
    Count count{*events, repeats.value_or(0)};
    if (count.events > 1 && !repeats && names_.infer_repeats != nullptr)
        dir.walk([&](const Dir &each, const std::string &) {
            count.repeats += names_.infer_repeats(each);
        });
    return count;
}

std::optional<uint64_t> EventsFile::total_limit_hits(const std::string &directory,
                                                     KeptFiles *kept) const {
    const std::string path = join(directory, names_.file);
    // The top of a hierarchy never has one. Elsewhere, doing without only costs a walk.
    return field(kept != nullptr ? kept->read_unless_missed(path) : read_file(path).value_or(""),
                 names_.hit_key);
}

} // namespace cgp
