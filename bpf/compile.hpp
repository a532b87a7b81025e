// A device policy as eBPF instructions. They use no map and no helper, so Linux 4.18 accepts them.
#pragma once

#include "model/device_policy.hpp"

#include <linux/bpf.h>

namespace cgp::bpf {

std::vector<bpf_insn> compile(const DevicePolicy &policy);

} // namespace cgp::bpf
