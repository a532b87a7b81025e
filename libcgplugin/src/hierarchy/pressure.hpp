// Pressure stall information (PSI). Only the unified hierarchy has it.
#pragma once

#include "hierarchy/controller.hpp"

namespace cgp {

// Of the time in which some process was stalled.
struct Pressure {
    double recent = 0; // its share of the last ten seconds
    uint64_t total_usec = 0;
};

// `resource` is CGP_PRESSURE_*. Nothing if the kernel does not measure it.
std::optional<Pressure> read_pressure(const Dir &dir, uint32_t resource);
void sample_pressure(Source &source, Sample &sample);
// A descriptor that polls POLLPRI when stalls pass a threshold within a window.
Fd open_pressure_trigger(const Dir &dir, uint32_t resource, bool full, uint32_t stall_usec,
                         uint32_t window_usec);

} // namespace cgp
