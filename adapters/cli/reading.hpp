// One look at a job or group: what it may use, what it uses, and what hit it.
#pragma once

#include "tree.hpp"

#include <chrono>

namespace cli {

struct Limit {
    uint32_t key;
    uint64_t qualifier;
    uint64_t value;   // for a list, its length
    std::string list; // empty unless it is one
};

// One of a job's GPUs, for as long as its reading lasts.
struct Gpu {
    const cgp_stats *stats;
    size_t index;

    const char *label(uint32_t which) const { return cgp_stats_gpu_label(stats, index, which); }
    std::optional<uint64_t> stat(uint32_t key) const;
};

// How much to read.
struct Detail {
    std::vector<uint32_t> stats;  // CGP_STAT_*; empty for all
    std::vector<uint32_t> limits; // CGP_LIMIT_*; empty for all
    uint32_t pids = 0;            // CGP_PIDS_*
    bool children = false;
};

// For a view of every job, which reads no more than it shows.
inline Detail overview(std::vector<uint32_t> stats, std::vector<uint32_t> limits) {
    return {std::move(stats), std::move(limits), CGP_PIDS_ONE_HIERARCHY};
}

struct Reading {
    Target target;
    std::chrono::steady_clock::time_point time;
    std::optional<uint32_t> uid;
    uint32_t state = 0;
    bool suspended = false; // by its scheduler
    std::vector<int32_t> pids;
    std::vector<std::string> children; // if asked for
    std::vector<Limit> limits;         // effective
    std::vector<Stats> samples;        // one for each part of the target
    std::optional<JobVerdict> verdict; // nothing where this host cannot give one

    std::optional<std::string> user() const;
    // The first sample that has this statistic; null if none has.
    const cgp_stats *source_of(uint32_t key) const;
    std::optional<uint64_t> stat(uint32_t key) const { return statistic(source_of(key), key); }
    // Those whose use is counted.
    std::vector<Gpu> gpus() const;
    // Nothing where it is unlimited or unknown.
    const Limit *limit(uint32_t key) const;
    std::optional<uint64_t> limit_value(uint32_t key) const;
    // The CPUs it can keep busy, by its cpuset and its quota.
    std::optional<double> granted_cpus() const;
    const char *state_name() const;
    bool is_running() const { return state == CGP_STATE_POPULATED && !suspended; }
    // By a limit.
    bool was_hit() const { return verdict && verdict->code != CGP_VERDICT_OK; }
};

// Nothing if the group is gone.
std::optional<Reading> read_target(const Tree &tree, const Target &target,
                                   const Detail &detail = {});
// Passes over groups that have ended. One that cannot be read is reported, and hides no other.
std::vector<Reading> read_all(const Tree &tree, const std::vector<Target> &targets,
                              const Detail &detail);
std::vector<Reading> read_jobs(const Tree &tree, const Detail &detail = {});
// The shared memory in the whole tree whose groups are empty or removed.
std::optional<uint64_t> left_shared_memory(const Tree &tree);

// Add members to an open object.
void write_identity(cgp::json::Writer &out, const Target &target);
cgp::json::Writer &write_reading(cgp::json::Writer &out, const Reading &reading);

// "8:0", for the qualifier of a disk's limit.
std::string disk_text(uint64_t disk);
// With its unit and its quality: "at most 3 MiB".
std::string statistic_text(const cgp_stats *stats, uint32_t key);

} // namespace cli
