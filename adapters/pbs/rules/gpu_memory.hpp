// GPUs whose memory the kernel shows as NUMA nodes, as on Grace Hopper and POWER9. CXL and HBM
// nodes have no CPUs either, and are the host's memory, so only the GPU's driver can tell.
#pragma once

#include "rules/machine.hpp"

namespace pbs {

// For Machine::driver_gpus.
std::map<std::string, std::vector<uint32_t>> read_driver_gpus(const Machine &machine,
                                                              const std::string &sysroot);
bool is_gpu_memory(const Machine &machine, int32_t node);

// A job's cpuset.mems: the host memory of its placement, and that of the GPUs that it may use.
std::string job_mems(const Config &config, const Machine &machine, const cgp_placement *placement);

} // namespace pbs
