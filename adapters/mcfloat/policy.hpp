// Which nodes change pool. Pure: real runs and the simulator call the same function.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace mcfloat {

enum class Variant : uint8_t { nikhef, pic };

// The defaults are PIC's figures.
struct Policy {
    int64_t job_width = 8;
    int64_t maxdrain = 16;
    int64_t maxfree = 105;
    Variant variant = Variant::nikhef;
    int64_t nikhef_percent = 50;
    int64_t pic_threshold = 10;
    int64_t idle_seconds = 21600; // 0: never
    int64_t state_max_age_seconds = 1800;
};

struct Node {
    std::string name;
    int64_t slots = 0;
    int64_t free = 0;
    int64_t single_jobs = 0;
    int64_t single_slots = 0; // more than single_jobs where a core is several slots
    int64_t multicore_jobs = 0;
    bool offline = false;
    bool dedicated = false; // open to multicore jobs and closed to single-core ones
    bool torn = false;      // not wholly in either pool: new, or left so by an interrupted run
};

struct Snapshot {
    int64_t time = 0;
    std::vector<Node> candidates;
    int64_t waiting_jobs = 0; // multicore jobs that only lack room
};

// What one run hands to the next.
struct Memory {
    int64_t time = 0;
    int64_t last_demand = 0;
    std::vector<std::string> too_few; // sorted
};

struct Move {
    enum class To : uint8_t { multicore, single_core };
    size_t node = 0; // index into Snapshot::candidates
    To to = To::multicore;
    std::string reason;
};

// Of the candidates that are online, before any move.
struct Counts {
    int64_t candidates = 0;
    int64_t slots = 0;
    int64_t draining_nodes = 0;
    int64_t draining_slots = 0;
    int64_t dedicated = 0;
    int64_t underpopulated = 0;
    int64_t too_few = 0;
};

struct Plan {
    Counts counts;
    std::vector<Move> moves;
    std::string growth; // why the pool grew no further
    bool stuck = false; // jobs wait, the pool is empty, and no node can join it
    Memory memory;
};

bool is_fresh(const Policy &policy, const Memory &memory, int64_t now);

// The expected time until a job's width is free if no new job starts, in mean job lifetimes.
double time_to_room(const Node &node, int64_t job_width);

Plan decide(const Policy &policy, const Snapshot &snapshot, const std::optional<Memory> &previous);

} // namespace mcfloat
