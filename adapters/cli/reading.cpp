#include "reading.hpp"

#include "common/report.hpp"
#include "limit_flags.hpp"
#include "system.hpp"
#include "text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cli {
namespace {

using adapter::call;

void add_limits(cgp_group *group, std::vector<Limit> &all) {
    const auto limits = adapter::make<adapter::Limits>(cgp_limits_new);
    call(cgp_group_limits, group, 0, limits.get());
    Limit limit{};
    for (size_t at = 0; cgp_limits_at(limits.get(), at, &limit.key, &limit.qualifier) == CGP_OK;
         ++at) {
        cgp_limits_get(limits.get(), limit.key, limit.qualifier, &limit.value);
        const char *list = cgp_limits_get_list(limits.get(), limit.key);
        limit.list = list != nullptr ? list : "";
        const auto known = std::find_if(all.begin(), all.end(), [&](const Limit &other) {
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
    if (!reading.was_hit())
        reading.verdict =
            job ? scheduler_of(*job).verdict(tree, *job, group) : adapter::library_verdict(group);
} catch (const cgp::Error &) { // NOLINT(bugprone-empty-catch): the rest is worth showing
}

// Deeper than a job's steps, a group that is not frozen holds the scheduler's own processes.
bool is_suspended(const Tree &tree, const Reading &reading) {
    const auto &[job, path] = reading.target;
    return job &&
           (path == job->path || parent_path(path) == job->path ||
            (reading.state & CGP_STATE_FROZEN) != 0) &&
           scheduler_of(*job).is_suspended(tree, *job);
}

void add_part(const Tree &tree, cgp_group *group, Reading &reading) {
    uint32_t state = 0;
    call(cgp_group_state, group, &state);
    reading.state |= state;
    if (reading.pids.empty())
        reading.pids = pids_or_none(group);
    add_limits(group, reading.limits);
    reading.parts.push_back(adapter::make<adapter::Stats>(cgp_stats_new));
    call(cgp_group_sample, group, CGP_SAMPLE_ALL, reading.parts.back().get());
    reading.time = std::chrono::steady_clock::now();
    add_verdict(tree, group, reading);
}

// A scheduler's own processes are root's, so any other user is the job's.
std::optional<std::string> owner(const std::vector<int32_t> &pids) {
    std::optional<uint32_t> uid;
    for (size_t at = 0; at < pids.size() && uid.value_or(0) == 0; ++at)
        if (const auto user = process_user(pids[at]))
            uid = user;
    return uid ? std::optional(user_name(*uid)) : std::nullopt;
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
    for (uint32_t key = 1; cgp_limit_name(key) != nullptr; ++key) {
        const LimitFlag *flag = find_limit_flag(key);
        if (flag == nullptr)
            continue;
        std::vector<Limit> values = limits;
        std::erase_if(values, [key](const Limit &limit) { return limit.key != key; });
        out.key(cgp_limit_name(key));
        if (flag->qualifier != Qualifier::none) {
            out.begin_object();
            for (const Limit &limit : values)
                write_limit_value(out.key(flag->qualifier == Qualifier::disk
                                              ? qualifier_text(limit)
                                              : std::to_string(limit.qualifier)),
                                  limit);
            out.end();
        } else if (values.empty()) {
            out.null();
        } else {
            write_limit_value(out, values.front());
        }
    }
    out.end();
}

} // namespace

std::optional<uint64_t> Reading::stat(uint32_t key) const {
    for (const auto &part : parts)
        if (const auto value = adapter::statistic(part.get(), key))
            return value;
    return std::nullopt;
}

uint32_t Reading::quality(uint32_t key) const {
    for (const auto &part : parts)
        if (const uint32_t found = cgp_stats_quality(part.get(), key); found != CGP_QUALITY_ABSENT)
            return found;
    return CGP_QUALITY_ABSENT;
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
    std::optional<double> cpus = limit_value(CGP_LIMIT_CPUS);
    const auto quota = limit_value(CGP_LIMIT_CPU_QUOTA_USEC);
    const auto period = limit_value(CGP_LIMIT_CPU_PERIOD_USEC);
    if (quota && period) {
        const double share = static_cast<double>(*quota) / static_cast<double>(*period);
        cpus = std::min(share, cpus.value_or(share));
    }
    return cpus;
}

const char *Reading::state_name() const {
    if (suspended)
        return "suspended";
    if ((state & CGP_STATE_FROZEN) != 0)
        return "frozen";
    return (state & CGP_STATE_POPULATED) != 0 ? "running" : "empty";
}

std::optional<Reading> read_target(const Tree &tree, const Target &target) {
    std::vector<std::string> paths{target.path};
    if (target.job && target.job->path == target.path)
        paths.insert(paths.end(), target.job->other_paths.begin(), target.job->other_paths.end());
    Reading reading{target};
    try {
        for (const std::string &path : paths)
            if (const adapter::Group group = tree.open(path))
                add_part(tree, group.get(), reading);
    } catch (const cgp::Error &failure) {
        if (failure.code() != CGP_E_GONE)
            throw;
        return std::nullopt;
    }
    if (reading.parts.empty())
        return std::nullopt;
    reading.user = owner(reading.pids);
    reading.suspended = is_suspended(tree, reading);
    return reading;
}

std::vector<Reading> read_all(const Tree &tree, const std::vector<Target> &targets) {
    std::vector<Reading> readings;
    for (const Target &target : targets) {
        try {
            if (auto reading = read_target(tree, target))
                readings.push_back(std::move(*reading));
        } catch (const cgp::Error &failure) {
            tell(fmt::format("leaving out {}: {}", target.name(), failure.what()));
        }
    }
    return readings;
}

std::vector<Reading> read_jobs(const Tree &tree) {
    std::vector<Target> targets;
    for (const Job &job : tree.jobs())
        targets.push_back({job, job.path});
    return read_all(tree, targets);
}

std::optional<uint64_t> left_shared_memory(const Tree &tree) {
    const adapter::Group top = tree.open(tree.root_path());
    const auto stats = adapter::make<adapter::Stats>(cgp_stats_new);
    if (top)
        call(cgp_group_sample, top.get(), CGP_SAMPLE_GROUPS, stats.get());
    return adapter::statistic(stats.get(), CGP_STAT_MEMORY_LEFT_BYTES);
}

void write_identity(cgp::json::Writer &out, const Target &target) {
    out.member("name", target.name())
        .member("scheduler", target.job ? target.job->scheduler.c_str() : nullptr)
        .member("job", target.job ? target.job->id.c_str() : nullptr)
        .member("cgroup", target.path);
}

void write_reading(cgp::json::Writer &out, const Reading &reading) {
    write_identity(out, reading.target);
    out.member("user", reading.user)
        .member("state", reading.state_name())
        .member("processes", reading.pids.size());
    if (reading.verdict)
        adapter::write_verdict(out, *reading.verdict);
    else
        adapter::report::write_verdict(out, nullptr);
    write_limits(out, reading.limits);
    std::vector<const cgp_stats *> parts;
    parts.reserve(reading.parts.size());
    for (const auto &part : reading.parts)
        parts.push_back(part.get());
    adapter::report::write_stats(out, parts);
}

cgp::json::Writer json_document() {
    cgp::json::Writer out(cgp::json::Writer::Style::pretty);
    out.begin_object().member("version", adapter::report::version);
    return out;
}

std::string finish(cgp::json::Writer &document) {
    return document.end().str() + "\n";
}

std::string qualifier_text(const Limit &limit) {
    if (limit.key == CGP_LIMIT_HUGETLB_MAX_BYTES)
        return adapter::size_text(limit.qualifier);
    return fmt::format("{}:{}", limit.qualifier >> 32U, limit.qualifier & UINT32_MAX);
}

std::string size_cell(std::optional<uint64_t> bytes) {
    return bytes ? adapter::size_text(*bytes) : "-";
}

} // namespace cli
