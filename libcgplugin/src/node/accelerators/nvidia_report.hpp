// What nvidia-smi prints, as text in and values out.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cgp {

struct NvidiaGpu {
    struct MigDevice {
        uint64_t index = 0;
        uint64_t compute_instance = 0;
    };

    std::string address;
    std::string uuid; // "" where the GPU is too broken to tell
    std::optional<uint32_t> minor;
    bool mig = false;
    std::map<uint64_t, std::vector<MigDevice>> instances; // by GPU instance
};

// The output of `nvidia-smi -q -x`.
std::vector<NvidiaGpu> parse_nvidia_report(std::string_view xml);
// That of `nvidia-smi -q -x -i ADDRESS`, which counts all GPUs and describes one.
NvidiaGpu parse_nvidia_report(std::string_view xml, std::string_view address);
// From that of `nvidia-smi -L`: the UUID of one GPU's MIG device; "" if it is not listed.
std::string mig_uuid(std::string_view listing, std::string_view gpu_uuid, uint64_t index);

} // namespace cgp
