// Which backend serves a controller.
#pragma once

#include "v1/v1.hpp"
#include "v2/v2.hpp"

namespace cgp {

// Null for a controller with neither limits nor statistics.
inline const Backend *backend_of(uint32_t controller, bool on_v2) {
    switch (controller) {
    case CGP_CONTROLLER_MEMORY:
        return on_v2 ? &v2::memory : &v1::memory;
    case CGP_CONTROLLER_CPU:
        return on_v2 ? &v2::cpu : &v1::cpu;
    case CGP_CONTROLLER_CPUACCT:
        return on_v2 ? nullptr : &v1::cpuacct;
    case CGP_CONTROLLER_CPUSET:
        return on_v2 ? &v2::cpuset : &v1::cpuset;
    case CGP_CONTROLLER_PIDS:
        return &pids_backend;
    case CGP_CONTROLLER_IO:
        return on_v2 ? &v2::io : &v1::blkio;
    case CGP_CONTROLLER_HUGETLB:
        return on_v2 ? &v2::hugetlb : &v1::hugetlb;
    case CGP_CONTROLLER_UNIFIED:
        return &v2::core;
    default:
        return nullptr;
    }
}

} // namespace cgp
