#include "common/schedulers/gpu_variables.hpp"

#include "common/text.hpp"

#include <algorithm>
#include <array>

namespace adapter {
namespace {

constexpr std::array<std::string_view, 9> names{
    "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "ROCR_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",   "ZE_AFFINITY_MASK",  "OFFLOAD_DEVICES",
    "SLURM_JOB_GPUS",       "SLURM_STEP_GPUS",   "SLURM_GPUS_ON_NODE"};

// Numbers, UUIDs, and MIG names such as "MIG-GPU-UUID/1/0".
bool is_device_list(std::string_view value) {
    constexpr size_t longest = 4096;
    return value.size() <= longest &&
           value.find_first_not_of("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                   "abcdefghijklmnopqrstuvwxyz,.:/_-") == std::string_view::npos;
}

} // namespace

Variables gpu_variables(std::string_view entries, char separator) {
    Variables found;
    while (!entries.empty()) {
        const std::string_view entry = cgp::take_until(entries, separator);
        std::string_view value = entry;
        const std::string_view name = cgp::take_until(value, '=');
        if (name != entry && std::ranges::count(names, name) > 0 && is_device_list(value))
            found.emplace(name, value);
    }
    return found;
}

void add_gpus(const Variables &variables, const std::string &name, std::vector<std::string> &gpus) {
    const auto list = variables.find(name);
    if (list == variables.end())
        return;
    for (const std::string &gpu : split(list->second, ","))
        if (std::ranges::count(gpus, gpu) == 0)
            gpus.push_back(gpu);
}

} // namespace adapter
