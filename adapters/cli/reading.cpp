#include "reading.hpp"

#include "common/memory.hpp"
#include "limit_flags.hpp"
#include "system.hpp"

namespace cli {
namespace {

void add_limits(const Limits &limits, std::vector<Limit> &all) {
    Limit limit{};
    for (size_t at = 0; cgp_limits_at(limits.get(), at, &limit.key, &limit.qualifier) == CGP_OK;
         ++at) {
        cgp_limits_get(limits.get(), limit.key, limit.qualifier, &limit.value);
        const char *list = cgp_limits_get_list(limits.get(), limit.key);
        limit.list = list != nullptr ? list : "";
        const auto known = std::ranges::find_if(all, [&](const Limit &other) {
            return other.key == limit.key && other.qualifier == limit.qualifier;
        });
        if (known == all.end())
            all.push_back(limit);
        else if (limit.value < known->value)
            *known = limit;
    }
}

void add_verdict(const Tree &tree, cgp_group *group, Reading &reading) try {
    const std::optional<Job> &job = reading.target.job;
    if (reading.was_hit())
        return;
    reading.verdict = verdict_of(
        make<Verdict>(cgp_group_verdict_from, group, reading.samples.back().get()).get());
    if (job && reading.was_hit())
        reading.verdict = scheduler_of(*job).reword(*reading.verdict, tree, *job, group);
} catch (const cgp::Error &) { // the rest is worth showing
}

// Deeper than a job's steps, a group that is not frozen holds the scheduler's own processes.
bool is_suspended(const Tree &tree, const Reading &reading) {
    const auto &[job, path] = reading.target;
    return job &&
           (path == job->path || cgp::parent_of(path) == job->path ||
            (reading.state & CGP_STATE_FROZEN) != 0) &&
           scheduler_of(*job).is_suspended(tree, *job);
}

void add_part(const Tree &tree, cgp_group *group, const Detail &detail, Reading &reading) {
    if (reading.pids.empty())
        reading.pids = pids_or_none(group, detail.pids);
    // A group may also be populated by processes that cannot be seen from here.
    const uint32_t known = reading.pids.empty() ? 0 : CGP_STATE_POPULATED;
    uint32_t state = 0;
    call(cgp_group_some_state, group, ~known, &state);
    reading.state |= known | state;
    if (detail.children && reading.samples.empty())
        reading.children = children_of(group);
    add_limits(read_limits(group, 0, detail.limits), reading.limits);
    reading.samples.push_back(sample_keys(group, detail.stats));
    reading.time = std::chrono::steady_clock::now();
    add_verdict(tree, group, reading);
}

// A scheduler's own processes are root's, so any other user is the job's.
std::optional<uint32_t> owner(const std::vector<int32_t> &pids) {
    std::optional<uint32_t> uid;
    for (size_t at = 0; at < pids.size() && uid.value_or(0) == 0; ++at)
        if (const auto user = process_user(pids[at]))
            uid = user;
    return uid;
}

std::optional<Reading> read_with(const Tree &tree, const Target &target, const Detail &detail,
                                 SiblingOpener &siblings) {
    Reading reading{target};
    try {
        for (const Target &part : target.parts())
            if (const Group group = siblings.open(part.path))
                add_part(tree, group.get(), detail, reading);
    } catch (const cgp::Error &failure) {
        if (!failure.gone())
            throw;
        return std::nullopt;
    }
    if (reading.samples.empty())
        return std::nullopt;
    reading.uid = owner(reading.pids);
    reading.suspended = is_suspended(tree, reading);
    return reading;
}

void write_limit_value(cgp::json::Writer &out, const Limit &limit) {
    if (!limit.list.empty())
        out.value(limit.list);
    else if (limit.value == CGP_UNLIMITED)
        out.value("max");
    else
        out.value(limit.value);
}

void write_limits(cgp::json::Writer &out, const std::vector<Limit> &limits) {
    out.key("limits").begin_object();
    for (const LimitFlag &flag : limit_flags()) {
        out.key(cgp_limit_name(flag.key));
        if (flag.is_qualified()) {
            out.begin_object();
            for (const Limit &limit : limits)
                if (limit.key == flag.key)
                    write_limit_value(out.key(flag.is_per_disk() ? disk_text(limit.qualifier)
                                                                 : std::to_string(limit.qualifier)),
                                      limit);
            out.end();
        } else if (const auto limit = std::ranges::find(limits, flag.key, &Limit::key);
                   limit != limits.end()) {
            write_limit_value(out, *limit);
        } else {
            out.null();
        }
    }
    out.end();
}

void write_gpus(cgp::json::Writer &out, const Reading &reading) {
    out.key("gpu_stats");
    if (!reading.stat(CGP_STAT_GPUS)) {
        out.null();
        return;
    }
    out.begin_array();
    for (const Gpu &gpu : reading.gpus()) {
        const auto known = [&](uint32_t label) {
            return *gpu.label(label) != '\0' ? gpu.label(label) : nullptr;
        };
        out.begin_object()
            .member("id", known(CGP_GPU_ID))
            .member("model", known(CGP_GPU_MODEL))
            .member("minor", whole_number(gpu.label(CGP_GPU_MINOR)));
        for (uint32_t key = CGP_STAT_GPUS; cgp_stat_name(key) != nullptr; ++key)
            if (std::string_view(cgp_stat_name(key)).starts_with("gpu_"))
                out.member(cgp_stat_name(key), gpu.stat(key));
        out.end();
    }
    out.end();
}

} // namespace

std::optional<uint64_t> Gpu::stat(uint32_t key) const {
    uint64_t value = 0;
    return cgp_stats_gpu_get(stats, index, key, &value) == CGP_OK ? std::optional(value)
                                                                  : std::nullopt;
}

std::optional<std::string> Reading::user() const {
    return uid ? std::optional(user_name(*uid)) : std::nullopt;
}

std::vector<Gpu> Reading::gpus() const {
    std::vector<Gpu> all;
    for (Gpu gpu{source_of(CGP_STAT_GPUS), 0}; gpu.label(CGP_GPU_ID) != nullptr; ++gpu.index)
        all.push_back(gpu);
    return all;
}

const cgp_stats *Reading::source_of(uint32_t key) const {
    for (const Stats &sample : samples)
        if (statistic(sample.get(), key))
            return sample.get();
    return nullptr;
}

const Limit *Reading::limit(uint32_t key) const {
    for (const Limit &one : limits)
        if (one.key == key && one.value != CGP_UNLIMITED)
            return &one;
    return nullptr;
}

std::optional<uint64_t> Reading::limit_value(uint32_t key) const {
    const Limit *found = limit(key);
    return found != nullptr ? std::optional(found->value) : std::nullopt;
}

std::optional<double> Reading::granted_cpus() const {
    return adapter::granted_cpus([&](uint32_t key) { return limit_value(key); });
}

const char *Reading::state_name() const {
    if (suspended)
        return "suspended";
    if ((state & CGP_STATE_FROZEN) != 0)
        return "frozen";
    return (state & CGP_STATE_POPULATED) != 0 ? "running" : "empty";
}

std::optional<Reading> read_target(const Tree &tree, const Target &target, const Detail &detail) {
    SiblingOpener siblings(tree);
    return read_with(tree, target, detail, siblings);
}

std::vector<Reading> read_all(const Tree &tree, const std::vector<Target> &targets,
                              const Detail &detail) {
    std::vector<Reading> readings;
    readings.reserve(targets.size());
    SiblingOpener siblings(tree);
    for (const Target &target : targets) {
        try {
            if (auto reading = read_with(tree, target, detail, siblings))
                readings.push_back(std::move(*reading));
        } catch (const cgp::Error &failure) {
            tell(fmt::format("leaving out {}: {}", target.name(), failure.what()));
        }
    }
    return readings;
}

std::vector<Reading> read_jobs(const Tree &tree, const Detail &detail) {
    std::vector<Target> targets;
    for (Job &job : tree.jobs()) {
        std::string path = job.path;
        targets.push_back({std::move(job), std::move(path)});
    }
    return read_all(tree, targets, detail);
}

std::optional<uint64_t> left_shared_memory(const Tree &tree) {
    const Group top = tree.open(tree.root_path());
    if (!top)
        return std::nullopt;
    return statistic(sample_keys(top.get(), {CGP_STAT_MEMORY_LEFT_BYTES}).get(),
                     CGP_STAT_MEMORY_LEFT_BYTES);
}

void write_identity(cgp::json::Writer &out, const Target &target) {
    out.member("name", target.name())
        .member("scheduler", target.job ? target.job->scheduler.c_str() : nullptr)
        .member("job", target.job ? target.job->id.c_str() : nullptr)
        .member("cgroup", target.path);
}

cgp::json::Writer &write_reading(cgp::json::Writer &out, const Reading &reading) {
    write_identity(out, reading.target);
    out.member("user", reading.user())
        .member("state", reading.state_name())
        .member("processes", reading.pids.size());
    report::write_verdict(out, reading.verdict);
    write_limits(out, reading.limits);
    report::write_stats(out, [&](uint32_t key) { return reading.source_of(key); });
    write_gpus(out, reading);
    return out;
}

std::string disk_text(uint64_t disk) {
    return fmt::format("{}:{}", disk >> 32U, disk & UINT32_MAX);
}

std::string statistic_text(const cgp_stats *stats, uint32_t key) {
    const std::string_view name = cgp_stat_name(key);
    const uint64_t value = statistic(stats, key).value_or(0);
    return qualifier_of(cgp_stats_quality(stats, key)) +
           (name.ends_with("_bytes")  ? size_text(value)
            : name.ends_with("_usec") ? duration_text(value)
                                      : std::to_string(value));
}

} // namespace cli
