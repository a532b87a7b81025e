// The farm and the jobs that a simulation runs. Times are seconds from its start.
#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace mcfloat::sim {

constexpr int64_t hour = 3600;
constexpr int64_t day = 24 * hour;
constexpr int64_t max_duration = 3660 * day;
constexpr size_t max_jobs = 20000000;

struct Farm {
    std::vector<int64_t> slots; // of each node, the candidates first
    size_t candidates = 0;
    int64_t total_slots() const;
};

// From lists such as "130x16,22x24": 130 nodes of 16 slots and 22 of 24.
Farm make_farm(std::string_view candidates, std::string_view others);

struct Job {
    int64_t submit = 0;
    int64_t runtime = 0;
    int64_t slots = 1;
};

struct Workload {
    std::vector<Job> jobs; // in order of submission
    int64_t duration = 0;
    // Single-core jobs that are kept queued beside those, as grid pilot factories do.
    int64_t backlog = 0;
    uint64_t seed = 0;
    std::string description;
};

// The standard distributions differ between C++ libraries, and a seed must mean one workload.
class Random {
public:
    explicit Random(uint64_t seed) : engine_(seed) {}
    double uniform(); // above 0 and below 1
    int64_t runtime();

private:
    std::mt19937_64 engine_;
};

struct Synthetic {
    int64_t seed = 1;
    int64_t days = 56;
    int64_t period_days = 28;
    int64_t peak_percent = 25; // of all slots
};

Workload synthesize(const Synthetic &shape, const Farm &farm, int64_t job_width);

// The Standard Workload Format. `origin` names the text in errors.
Workload read_swf(std::string_view text, std::string_view origin, int64_t job_width);

} // namespace mcfloat::sim
