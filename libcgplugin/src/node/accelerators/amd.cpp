// AMD GPUs: one render node each, and /dev/kfd for all.
#include "node/accelerators/discovery.hpp"

#include "base/text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cgp {
namespace {

constexpr const char *kfd_directory = "sys/class/kfd/kfd";

struct Gpu {
    uint32_t render_minor = 0;
    std::string board; // a PCI address, where the compute driver gives one
};

std::string device_directory(uint32_t render_minor) {
    return fmt::format("sys/class/drm/renderD{}/device", render_minor);
}

// In the order in which ROCm counts them. Partitions of a GPU are here too, though their render
// nodes belong to no PCI device.
std::vector<Gpu> compute_gpus(const Sysroot &root) {
    const std::string nodes = fmt::format("{}/topology/nodes", kfd_directory);
    std::vector<Gpu> gpus;
    for (const uint32_t index : root.numbered(nodes, "")) {
        const std::string text =
            root.read(fmt::format("{}/{}/properties", nodes, index)).value_or("");
        const uint64_t minor = field(text, "drm_render_minor").value_or(0);
        // CPUs are listed too, with minor 0.
        if (minor == 0 || minor >= 1U << 20)
            continue;
        const auto location = field(text, "location_id");
        gpus.push_back(
            {static_cast<uint32_t>(minor),
             location ? fmt::format("{:04x}:{:02x}:{:02x}.0", field(text, "domain").value_or(0),
                                    *location >> 8, (*location >> 3) & 0x1f)
                      : ""});
    }
    return gpus;
}

std::vector<Gpu> vendors_render_nodes(const Sysroot &root) {
    std::vector<Gpu> gpus;
    for (const uint32_t minor : root.numbered("sys/class/drm", "renderD"))
        if (trim(root.read(device_directory(minor) + "/vendor").value_or("")) == "0x1002")
            gpus.push_back({minor, ""});
    return gpus;
}

Accelerator describe(const Sysroot &root, const Gpu &gpu, size_t index) {
    const std::string directory = device_directory(gpu.render_minor);
    const std::string own = root.address_of(directory);
    const bool partition = own.empty() && !gpu.board.empty();
    Accelerator result{
        .kind = CGP_ACCELERATOR_AMD,
        .id = own.empty() ? fmt::format("amd-renderD{}", gpu.render_minor) : "amd-" + own,
        .address = partition ? gpu.board : own,
        .node = root.node_of(partition ? "sys/bus/pci/devices/" + gpu.board : directory),
        .runtime_name = std::to_string(index),
        .devices = {drm_device(root, "renderD", gpu.render_minor)}};
    for (const uint32_t card : root.numbered(directory + "/drm", "card"))
        result.devices.push_back(drm_device(root, "card", card));
    return result;
}

} // namespace

void discover_amd(const Sysroot &root, Accelerators &found) {
    std::vector<Gpu> gpus = compute_gpus(root);
    if (gpus.empty())
        gpus = vendors_render_nodes(root);
    const auto kfd = root.device("dev/kfd", kfd_directory);
    if (!gpus.empty() && !kfd) {
        // Vulkan needs only the render node, so a job could still use them.
        for (const Gpu &gpu : gpus)
            for (const DeviceRule &device : describe(root, gpu, 0).devices)
                found.closed.push_back(device);
        found.warnings.emplace_back("AMD GPUs are left out, and closed to jobs: without /dev/kfd "
                                    "ROCm cannot use them; load amdgpu");
        return;
    }
    for (size_t index = 0; kfd && index < gpus.size(); ++index) {
        found.all.push_back(describe(root, gpus[index], index));
        found.all.back().controls.push_back(*kfd);
    }
}

} // namespace cgp
