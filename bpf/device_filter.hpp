// A cgroup device filter as eBPF instructions. They use no map and no helper, so Linux 4.18 accepts
// them.
#pragma once

#include <linux/bpf.h>

#include <cstdint>
#include <vector>

namespace cgp::bpf {

struct Devices {
    static constexpr uint32_t any = UINT32_MAX;
    uint32_t major;
    uint32_t minor;
    uint32_t access; // BPF_DEVCG_ACC_*
};

struct DeviceException {
    bool block; // else character devices
    Devices rule;
    std::vector<Devices> holes; // parts of the rule for which the default holds after all
};

// Empty if the exceptions are too many for a jump to pass.
std::vector<bpf_insn> device_filter(bool allow_by_default,
                                    const std::vector<DeviceException> &exceptions);

} // namespace cgp::bpf
