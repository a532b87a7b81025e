// NVIDIA GPUs and their MIG instances, from nvidia-smi and the driver's files.
#include "node/accelerators/discovery.hpp"

#include "base/fd.hpp"
#include "base/text.hpp"
#include "model/error.hpp"
#include "node/accelerators/nvidia_report.hpp"
#include "node/accelerators/tool.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <unistd.h>

namespace cgp {
namespace {

// The nodes are made on first use, so they may not exist yet.
constexpr uint32_t nvidia_major = 195;
constexpr uint32_t control_minor = 255;
constexpr const char *mig_minors_file = "proc/driver/nvidia-caps/mig-minors";

Error failed(const std::string &tool, const ToolResult &result) {
    return {CGP_E_SYSTEM,
            fmt::format("nvidia-smi failed with status {}: {}", result.status.value_or(-1),
                        quote(trim(result.output))),
            Error::Detail{.advice = "run it by hand, and repair the driver", .path = tool}};
}

// No device, no driver and no library, as on a node without GPUs that shares its image with others.
bool finds_nothing(const ToolResult &result) {
    if (!result.status)
        return result.output.find("<nvidia_smi_log") == std::string::npos;
    return *result.status == 6 || *result.status == 9 || *result.status == 12;
}

// It is not loaded, its library is missing, or the two are of different versions.
bool driver_is_unusable(const ToolResult &result) {
    const int status = result.status.value_or(0);
    return status == 9 || status == 12 || status == 18;
}

// Status 14, a corrupt infoROM, comes with a full report of GPUs that work.
bool succeeded(const ToolResult &result) {
    return result.status.value_or(0) == 0 || result.status == 14;
}

std::vector<DeviceRule> control_devices(const Sysroot &root) {
    std::vector<DeviceRule> devices{
        root.device("dev/nvidiactl")
            .value_or(DeviceRule{.major = nvidia_major, .minor = control_minor})};
    const auto major = root.driver_major("nvidia-uvm");
    for (const auto &[node, minor] :
         {std::pair{"dev/nvidia-uvm", 0U}, {"dev/nvidia-uvm-tools", 1U}}) {
        if (const auto device = root.device(node))
            devices.push_back(*device);
        else if (major)
            devices.push_back({.major = *major, .minor = minor});
    }
    return devices;
}

class Mig {
public:
    Mig(const Sysroot &root, std::string listing)
        : root_(root), listing_(std::move(listing)), major_(root.driver_major("nvidia-caps")),
          minors_(root.read(mig_minors_file).value_or("")) {}

    // Turns a copy of the whole GPU into one of its instances.
    Accelerator instance(Accelerator whole, const NvidiaGpu &gpu, uint64_t id) const {
        // The driver numbers these by the GPU's minor, which is not nvidia-smi's index.
        const std::string name = fmt::format("gpu{}/gi{}", gpu.minor.value_or(0), id);
        whole.id += fmt::format("/gi{}", id);
        whole.devices = {capability(name), whole.devices.front()};
        whole.runtime_name.clear();
        for (const auto &[index, compute_instance] : gpu.instances.at(id)) {
            const std::string uuid = mig_uuid(listing_, gpu.uuid, index);
            if (uuid.empty())
                throw Error(CGP_E_SYSTEM,
                            fmt::format("nvidia-smi -L lacks MIG device {} of {}", index, gpu.uuid),
                            "discover again once the MIG layout has stopped changing");
            whole.runtime_name += (whole.runtime_name.empty() ? "" : ",") + uuid;
            whole.devices.push_back(capability(fmt::format("{}/ci{}", name, compute_instance)));
        }
        return whole;
    }

private:
    DeviceRule capability(const std::string &name) const {
        const auto minor = field(minors_, name + "/access");
        if (!major_ || !minor)
            throw Error(CGP_E_UNSUPPORTED,
                        fmt::format("the MIG instance {} has no device to be confined by", name),
                        {.advice = "load the nvidia module with nv_cap_enable_devfs=1",
                         .path = root_.path(mig_minors_file)});
        return root_.device(fmt::format("dev/nvidia-caps/nvidia-cap{}", *minor))
            .value_or(DeviceRule::parse(fmt::format("c {}:{}", *major_, *minor)));
    }

    const Sysroot &root_;
    std::string listing_;
    std::optional<uint32_t> major_;
    std::string minors_;
};

DeviceRule gpu_device(const Sysroot &root, uint32_t minor) {
    return root.device(fmt::format("dev/nvidia{}", minor))
        .value_or(DeviceRule{.major = nvidia_major, .minor = minor});
}

Accelerator whole_gpu(const Sysroot &root, const NvidiaGpu &gpu) {
    if (!gpu.minor)
        throw Error(
            CGP_E_SYSTEM,
            fmt::format("nvidia-smi gives no minor number for the GPU at {}", quote(gpu.address)),
            "reset that GPU, or repair the driver");
    const std::string directory = "sys/bus/pci/devices/" + gpu.address;
    Accelerator result{.kind = CGP_ACCELERATOR_NVIDIA,
                       .id = gpu.uuid,
                       .address = gpu.address,
                       .node = root.node_of(directory),
                       .runtime_name = gpu.uuid,
                       .devices = drm_devices(root, directory),
                       .controls = control_devices(root)};
    result.devices.insert(result.devices.begin(), gpu_device(root, *gpu.minor));
    return result;
}

constexpr const char *driver_gpus = "proc/driver/nvidia/gpus";

// A GPU that nvidia-smi does not name can be given to no job, and must not be open to all.
void close_unnamed(const Sysroot &root, const std::string &address, uint64_t minor,
                   const std::string &cause, Accelerators &found) {
    const std::string text =
        root.read(fmt::format("{}/{}/information", driver_gpus, address)).value_or("");
    for (const auto line : split(text, "\n"))
        if (constexpr std::string_view key = "Device Minor:"; line.starts_with(key))
            minor = parse_number(line.substr(key.size())).value_or(minor);
    if (minor < control_minor)
        found.closed.push_back(gpu_device(root, static_cast<uint32_t>(minor)));
    const auto drm = drm_devices(root, "sys/bus/pci/devices/" + address);
    found.closed.insert(found.closed.end(), drm.begin(), drm.end());
    found.warnings.push_back(
        fmt::format("the GPU at {} is closed to all jobs: {}", address, cause));
}

// Nothing unless the report has all of the driver's GPUs.
std::optional<std::vector<NvidiaGpu>> whole_report(const ToolResult &report, size_t count) try {
    std::vector<NvidiaGpu> gpus = parse_nvidia_report(report.output);
    if (succeeded(report) && gpus.size() >= count &&
        std::all_of(gpus.begin(), gpus.end(),
                    [](const NvidiaGpu &gpu) { return gpu.minor.has_value(); }))
        return gpus;
    return std::nullopt;
} catch (const Error &) {
    return std::nullopt;
}

// One GPU that has fallen off the bus makes nvidia-smi give up on all, unless it is asked for one.
std::vector<NvidiaGpu> ask_one_by_one(const Sysroot &root, const std::string &tool,
                                      const Deadline &deadline, Accelerators &found) {
    std::vector<NvidiaGpu> gpus;
    const std::vector<std::string> addresses = root.list(driver_gpus);
    for (size_t i = 0; i < addresses.size(); ++i) {
        const ToolResult report = run_tool({tool, "-q", "-x", "-i", addresses[i]}, deadline);
        try {
            if (!succeeded(report))
                throw failed(tool, report);
            gpus.push_back(parse_nvidia_report(report.output, addresses[i]));
        } catch (const Error &error) {
            close_unnamed(root, addresses[i], i, error.what(), found);
        }
    }
    return gpus;
}

std::vector<NvidiaGpu> ask_for_gpus(const Sysroot &root, const std::string &tool,
                                    const Deadline &deadline, Accelerators &found) {
    const std::vector<std::string> addresses = root.list(driver_gpus);
    if (::access(tool.c_str(), F_OK) != 0 && errno == ENOENT) {
        for (size_t i = 0; i < addresses.size(); ++i)
            close_unnamed(root, addresses[i], i,
                          fmt::format("its driver is loaded, but {} is missing", tool), found);
        return {};
    }
    const ToolResult report = run_tool({tool, "-q", "-x"}, deadline);
    if (finds_nothing(report) && addresses.empty()) {
        found.warnings.push_back("nvidia-smi finds no GPU: " + quote(trim(report.output)));
        return {};
    }
    if (!addresses.empty() && !driver_is_unusable(report)) {
        auto gpus = whole_report(report, addresses.size());
        return gpus ? std::move(*gpus) : ask_one_by_one(root, tool, deadline, found);
    }
    if (!succeeded(report))
        throw failed(tool, report);
    return parse_nvidia_report(report.output);
}

} // namespace

void discover_nvidia(const Sysroot &root, const std::string &tool, const Deadline &deadline,
                     Accelerators &found) {
    std::optional<Mig> mig;
    for (const NvidiaGpu &gpu : ask_for_gpus(root, tool, deadline, found)) {
        const Accelerator whole = whole_gpu(root, gpu);
        if (!gpu.uuid.empty() && !gpu.mig) {
            found.all.push_back(whole);
            continue;
        }
        found.closed.insert(found.closed.end(), whole.devices.begin(), whole.devices.end());
        if (gpu.uuid.empty() || gpu.instances.empty()) {
            found.warnings.push_back(fmt::format(
                "the GPU at {} is closed to all jobs: {}", gpu.address,
                gpu.uuid.empty() ? "it has no UUID" : "MIG is on, with no compute instance"));
            continue;
        }
        if (!mig) {
            ToolResult listing = run_tool({tool, "-L"}, deadline);
            // A lost GPU fails it too, but the others are listed.
            if (!succeeded(listing) && listing.output.find(gpu.uuid) == std::string::npos)
                throw failed(tool, listing);
            mig.emplace(root, std::move(listing.output));
        }
        for (const auto &[id, devices] : gpu.instances)
            found.all.push_back(mig->instance(whole, gpu, id));
    }
}

} // namespace cgp
