// The workloads, as each of the three contenders does them.
#pragma once

#include "common/handles.hpp"

#include <chrono>
#include <functional>

namespace bench {

// Below the top of each tree, where libcgroup can name it too.
inline constexpr const char *root_name = "bench";
// A child of the root that exists throughout, and has run a process.
inline constexpr const char *held_name = "held";
inline constexpr uint32_t sampled = CGP_SAMPLE_CPU | CGP_SAMPLE_MEMORY | CGP_SAMPLE_OOM;

struct ControlFile {
    const char *controller;
    const char *name;
    const char *value = "";
};

struct Setup {
    bool v2;
    std::string program;
    std::vector<const char *> controllers;
    std::vector<ControlFile> limits;  // the five, and what v1 needs besides
    std::vector<ControlFile> samples; // CPU, memory, peak and events
};

struct Contender {
    std::function<void()> life_cycle;
    std::function<void()> sample;
    std::function<void()> start;
};

adapter::Context open_root(uint32_t controllers, uint32_t descriptor_budget = 0);
Contender ours(const Setup &setup);
Contender bare(const Setup &setup);
Contender libcgroup(const Setup &setup);
// The bpf() calls of a first policy of 20 rules.
size_t device_policy_calls();
void report_scale();

// Throws on a negative result.
long must(long result, const char *what);
void wait_for(int32_t pid);
double median(std::vector<double> values);

inline double microseconds(const std::function<void()> &work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
        .count();
}

} // namespace bench
