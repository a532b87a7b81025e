// One look at a job or group: what it may use, what it uses, and what hit it.
#pragma once

#include "common/json.hpp"
#include "tree.hpp"

#include <chrono>

namespace cli {

struct Limit {
    uint32_t key;
    uint64_t qualifier;
    uint64_t value;   // for a list, its length
    std::string list; // empty unless it is one
};

struct Reading {
    Target target;
    std::chrono::steady_clock::time_point time;
    std::optional<std::string> user;
    uint32_t state = 0;
    std::vector<int32_t> pids;
    std::vector<Limit> limits; // effective
    std::vector<adapter::Stats> parts;
    adapter::Verdict verdict; // null where this host cannot give one

    std::optional<uint64_t> stat(uint32_t key) const;
    uint32_t quality(uint32_t key) const;
    // Nothing where it is unlimited or unknown.
    const Limit *limit(uint32_t key) const;
    std::optional<uint64_t> limit_value(uint32_t key) const;
    // The CPUs it can keep busy, by its cpuset and its quota.
    std::optional<double> granted_cpus() const;
    const char *state_name() const;
};

// Nothing if the group is gone.
std::optional<Reading> read_target(const Tree &tree, const Target &target);
// Passes over groups that have ended. One that cannot be read is reported, and hides no other.
std::vector<Reading> read_all(const Tree &tree, const std::vector<Target> &targets);
std::vector<Reading> read_jobs(const Tree &tree);

// Add members to an open object.
void write_identity(adapter::json::Writer &out, const Target &target);
void write_reading(adapter::json::Writer &out, const Reading &reading);

// An object with its "version", still open.
adapter::json::Writer json_document();
std::string finish(adapter::json::Writer &document);

// "2 MiB" for a page size, "8:0" for a disk.
std::string qualifier_text(const Limit &limit);
// "-" for nothing.
std::string size_cell(std::optional<uint64_t> bytes);

} // namespace cli
