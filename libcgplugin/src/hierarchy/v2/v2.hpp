// cgroup v2, one file for each controller. version.cpp puts them together.
// The kernel's manual for all of them: Documentation/admin-guide/cgroup-v2.rst.
#pragma once

#include "bpf/device_filter.hpp"
#include "hierarchy/shared.hpp"

namespace cgp::v2 {

extern const Core &core;
extern const Subtree &subtree;
extern const Memory &memory;
extern const OomKiller &oom_killer;
extern const EventCounter &oom_kills;
extern const Freezer &freezer;
extern const Devices &devices;
extern const Controller &cpu, &cpuset, &io, &hugetlb;

// Waits until cgroup.events has `key` at `value`. A cgroup that is removed counts as 0.
bool await_event(const Dir &dir, std::string_view key, uint64_t value, Deadline deadline);
std::vector<int32_t> processes_with_threads(const Dir &dir);
// Whether its cpuset leaves out some of its parent's CPUs or memory nodes.
bool has_narrower_cpuset(const Dir &dir);
// In all page sizes. Nothing if the cgroup lacks the hugetlb controller.
std::optional<uint64_t> hugetlb_usage(Source &source);
std::vector<bpf_insn> compile_filter(const DevicePolicy &policy);
bool kernel_replaces_filters();

} // namespace cgp::v2
