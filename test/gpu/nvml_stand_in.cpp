// A libnvidia-ml.so.1 that does what nvml.h documents, for the GPUs that the folder nvml-stand-in
// beside it describes. It reads that at each call; test/support/fake_gpus.py lists the files.
#pragma GCC visibility push(default)
#ifdef CGP_REAL_NVML_HEADER
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#else
#include "gpu_program/nvml_api.hpp"
#endif
#pragma GCC visibility pop

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <deque>
#include <dirent.h>
#include <dlfcn.h>
#include <fstream>
#include <sstream>
#include <string>
#include <unistd.h>
#include <vector>

struct nvmlDevice_st {
    unsigned minor;
    int mig_index = -1; // of a MIG device
    unsigned gpu_instance = 0, compute_instance = 0;
    double millijoules = 1e9, counted_at = 0;
};

struct nvmlGpmSample_st {
    double at = 0, percent = 0;
};

namespace {

using Words = std::vector<std::string>;
constexpr unsigned long long MiB = 1 << 20;
bool initialized = false;

std::string path(const std::string &name) {
    Dl_info info{};
    ::dladdr(&initialized, &info);
    const std::string library = info.dli_fname;
    return library.substr(0, library.rfind('/')) + "/nvml-stand-in/" + name;
}

std::vector<Words> lines_of(const std::string &file) {
    std::vector<Words> lines;
    std::ifstream in(file);
    for (std::string line; std::getline(in, line);) {
        std::istringstream words(line);
        lines.emplace_back();
        for (std::string word; words >> word;)
            lines.back().push_back(word);
    }
    return lines;
}

bool has(const Words &words, const char *word) {
    return std::find(words.begin(), words.end(), word) != words.end();
}

Words traits(nvmlDevice_t device) {
    for (const Words &gpu : lines_of(path("gpus")))
        if (std::stoul(gpu.at(0)) == device->minor)
            return gpu;
    return {"lost"};
}

double seconds(clockid_t clock = CLOCK_MONOTONIC) {
    timespec now{};
    ::clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

nvmlDevice_t handle(const nvmlDevice_st &wanted) {
    static std::deque<nvmlDevice_st> all;
    for (nvmlDevice_st &each : all)
        if (each.minor == wanted.minor && each.mig_index == wanted.mig_index) {
            each.gpu_instance = wanted.gpu_instance;
            each.compute_instance = wanted.compute_instance;
            return &each;
        }
    return &all.emplace_back(wanted);
}

// What every call on a device starts with. The GPU lacks the feature if it has the word `lack`.
nvmlReturn_t enter(nvmlDevice_t device, const void *result, const char *lack = "") {
    if (!initialized)
        return NVML_ERROR_UNINITIALIZED;
    if (device == nullptr || result == nullptr)
        return NVML_ERROR_INVALID_ARGUMENT;
    while (has(traits(device), "hang"))
        ::usleep(100000);
    const Words words = traits(device);
    if (has(words, "crash")) {
        std::signal(SIGSEGV, SIG_DFL); // a sanitizer would catch it
        std::raise(SIGSEGV);
    }
    return has(words, "lost") ? NVML_ERROR_GPU_IS_LOST
           : has(words, lack) ? NVML_ERROR_NOT_SUPPORTED
                              : NVML_SUCCESS;
}

template <class Value, class Given>
nvmlReturn_t give(nvmlReturn_t status, Value *result, Given value) {
    if (status == NVML_SUCCESS)
        *result = value;
    return status;
}

nvmlReturn_t give_text(nvmlReturn_t status, char *buffer, unsigned size, const std::string &text) {
    if (status == NVML_SUCCESS && text.size() >= size)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    if (status == NVML_SUCCESS)
        std::memcpy(buffer, text.c_str(), text.size() + 1);
    return status;
}

template <class Item>
nvmlReturn_t give_list(const std::vector<Item> &list, Item *buffer, unsigned *count) {
    const unsigned room = *count;
    *count = list.size();
    if (room < list.size())
        return NVML_ERROR_INSUFFICIENT_SIZE;
    std::copy(list.begin(), list.end(), buffer);
    return NVML_SUCCESS;
}

struct Load {
    unsigned pid, percent;
    unsigned long long bytes;
    std::string kind;
};

std::vector<Load> loads(unsigned minor, int gpu_instance = -1) {
    const std::string place =
        std::to_string(minor) + (gpu_instance < 0 ? "" : "/" + std::to_string(gpu_instance));
    std::vector<Load> found;
    DIR *folder = ::opendir(path("loads").c_str());
    while (const dirent *entry = folder != nullptr ? ::readdir(folder) : nullptr) {
        const std::string pid = entry->d_name;
        // A zombie has no pages.
        const auto pages = lines_of("/proc/" + pid + "/statm");
        if (pages.empty() || pages[0].empty() || pages[0][0] == "0")
            continue;
        for (const Words &line : lines_of(path("loads/" + pid)))
            if (line.size() >= 3 && line[0] == place)
                found.push_back({static_cast<unsigned>(std::stoul(pid)),
                                 static_cast<unsigned>(std::stoul(line[1])),
                                 std::stoull(line[2]) * MiB,
                                 line.size() > 3 ? line[3] : "compute"});
    }
    if (folder != nullptr)
        ::closedir(folder);
    return found;
}

unsigned percent_of(const std::vector<Load> &list) {
    unsigned sum = 0;
    for (const Load &load : list)
        sum += load.percent;
    return std::min(sum, 100U);
}

unsigned milliwatts(nvmlDevice_t device) {
    return 50000 + 3000 * percent_of(loads(device->minor));
}

nvmlReturn_t processes(nvmlDevice_t device, unsigned *count, nvmlProcessInfo_v2_t *buffer,
                       const char *kind) {
    if (const nvmlReturn_t status = enter(device, count, "no-processes"))
        return status;
    const bool mig = device->mig_index >= 0;
    const bool counted = !has(traits(device), "no-process-memory");
    std::vector<nvmlProcessInfo_v2_t> list;
    for (const Load &load : loads(device->minor, mig ? static_cast<int>(device->gpu_instance) : -1))
        if (load.kind == kind)
            list.push_back(
                {load.pid,
                 counted ? load.bytes : static_cast<unsigned long long>(NVML_VALUE_NOT_AVAILABLE),
                 mig ? device->gpu_instance : ~0U, mig ? device->compute_instance : ~0U});
    return give_list(list, buffer, count);
}

nvmlReturn_t open_gpu(unsigned long minor, nvmlDevice_t *result) {
    nvmlDevice_t device = handle({static_cast<unsigned>(minor)});
    return give(enter(device, result), result, device);
}

std::string bus_id(unsigned minor) {
    std::array<char, 32> text{};
    std::snprintf(text.data(), text.size(), "00000000:3%X:00.0", minor);
    return text.data();
}

nvmlReturn_t enter_mig(nvmlDevice_t device, const void *result) {
    const nvmlReturn_t status = enter(device, result);
    return status == NVML_SUCCESS && device->mig_index < 0 ? NVML_ERROR_NOT_SUPPORTED : status;
}

void log_call(const char *name) {
    std::ofstream(path("calls"), std::ios::app) << name << '\n';
}

} // namespace

nvmlReturn_t nvmlInit_v2() {
    log_call("init");
    // As the real one does, about an infoROM for one.
    std::puts("WARNING: this is a stand-in");
    std::fflush(stdout);
    if (const auto failure = lines_of(path("init-error")); !failure.empty())
        return static_cast<nvmlReturn_t>(std::stoi(failure[0].at(0)));
    initialized = true;
    return NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t result) {
    return result == NVML_ERROR_GPU_IS_LOST               ? "GPU is lost"
           : result == NVML_ERROR_DRIVER_NOT_LOADED       ? "Driver Not Loaded"
           : result == NVML_ERROR_LIB_RM_VERSION_MISMATCH ? "Driver/library version mismatch"
           : result == NVML_ERROR_NOT_SUPPORTED           ? "Not Supported"
                                                          : "Unknown Error";
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) {
    log_call("count");
    return give(initialized ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED, count,
                lines_of(path("gpus")).size());
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device) {
    const auto gpus = lines_of(path("gpus"));
    return index < gpus.size() ? open_gpu(std::stoul(gpus[index].at(0)), device)
                               : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *address, nvmlDevice_t *device) {
    for (const Words &gpu : lines_of(path("gpus")))
        if (::strcasecmp(bus_id(std::stoul(gpu.at(0))).substr(4).c_str(), address) == 0)
            return open_gpu(std::stoul(gpu[0]), device);
    return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci) {
    return give_text(give(enter(device, pci), pci, nvmlPciInfo_t{}), pci->busId, sizeof pci->busId,
                     bus_id(device->minor));
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned length) {
    const std::string minor = std::to_string(device->minor);
    return give_text(enter(device, uuid), uuid, length,
                     has(traits(device), "odd-uuid") ? "GPU-1,GPU-2"
                     : device->mig_index < 0
                         ? "GPU-" + minor
                         : "MIG-" + minor + "-" + std::to_string(device->mig_index));
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length) {
    return give_text(enter(device, name), name, length,
                     device->mig_index < 0 ? "NVIDIA H100 80GB HBM3"
                                           : "NVIDIA H100 80GB HBM3 MIG 1g.10gb");
}

nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t device, unsigned *minor) {
    return give(enter(device, minor, "no-minor"), minor,
                has(traits(device), "minor-0") ? 0 : device->minor);
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned *current, unsigned *pending) {
    const nvmlReturn_t status =
        give(enter(device, pending, "old"), pending, NVML_DEVICE_MIG_ENABLE);
    return give(status, current, has(traits(device), "mig") ? NVML_DEVICE_MIG_ENABLE : 0);
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned *count) {
    return give(enter(device, count), count, has(traits(device), "mig") ? 7 : 0);
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index,
                                                 nvmlDevice_t *part) {
    if (const nvmlReturn_t status = enter(device, part))
        return status;
    unsigned seen = 0;
    for (const std::string &word : traits(device))
        if (const size_t colon = word.find(':'); colon != std::string::npos && seen++ == index)
            return give(NVML_SUCCESS, part,
                        handle({device->minor, static_cast<int>(index),
                                static_cast<unsigned>(std::stoul(word)),
                                static_cast<unsigned>(std::stoul(word.substr(colon + 1)))}));
    return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t device, unsigned *id) {
    return give(enter_mig(device, id), id, device->gpu_instance);
}

nvmlReturn_t nvmlDeviceGetComputeInstanceId(nvmlDevice_t device, unsigned *id) {
    return give(enter_mig(device, id), id, device->compute_instance);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory) {
    const unsigned long long total = (device->mig_index < 0 ? 81920 : 10240) * MiB;
    // The driver reserves some.
    unsigned long long used = 512 * MiB;
    for (const Load &load : loads(device->minor))
        used += load.bytes;
    return give(enter(device, memory), memory, nvmlMemory_t{total, total - used, used});
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *rates) {
    log_call("utilization");
    const nvmlReturn_t status = enter(device, rates, "mig");
    return give(status, rates, nvmlUtilization_t{percent_of(loads(device->minor)), 7});
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device, unsigned long long *energy) {
    const double now = seconds();
    if (device->counted_at != 0)
        device->millijoules += milliwatts(device) * (now - device->counted_at);
    device->counted_at = now;
    return give(enter(device, energy, "old"), energy, device->millijoules);
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *power) {
    return give(enter(device, power, "no-power"), power, milliwatts(device));
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t device, unsigned *count,
                                                     nvmlProcessInfo_v2_t *buffer) {
    return processes(device, count, buffer, "compute");
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v2(nvmlDevice_t device, unsigned *count,
                                                      nvmlProcessInfo_v2_t *buffer) {
    return processes(device, count, buffer, "graphics");
}

nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v2(nvmlDevice_t device, unsigned *count,
                                                        nvmlProcessInfo_v2_t *buffer) {
    return processes(device, count, buffer, "mps");
}

nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device,
                                             nvmlProcessUtilizationSample_t *buffer,
                                             unsigned *count, unsigned long long last_seen) {
    if (const nvmlReturn_t status = enter(device, count, "no-process-utilization"))
        return status;
    const auto now = static_cast<unsigned long long>(seconds(CLOCK_REALTIME) * 1e6);
    std::vector<nvmlProcessUtilizationSample_t> list;
    for (const Load &load : loads(device->minor))
        if (load.percent != 0 && load.kind != "mps" && last_seen < now)
            list.push_back({load.pid, now, load.percent, 0, 0, 0});
    return list.empty() ? NVML_ERROR_NOT_FOUND : give_list(list, buffer, count);
}

nvmlReturn_t nvmlGpmQueryDeviceSupport(nvmlDevice_t device, nvmlGpmSupport_t *support) {
    if (support->version != NVML_GPM_SUPPORT_VERSION)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    return give(enter(device, support), &support->isSupportedDevice, has(traits(device), "gpm"));
}

nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t *sample) {
    return give(NVML_SUCCESS, sample, new nvmlGpmSample_st);
}

nvmlReturn_t nvmlGpmSampleFree(nvmlGpmSample_t sample) {
    delete sample;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmMigSampleGet(nvmlDevice_t device, unsigned instance, nvmlGpmSample_t sample) {
    const double percent = percent_of(loads(device->minor, static_cast<int>(instance)));
    return give(device->mig_index < 0 ? enter(device, sample) : NVML_ERROR_INVALID_ARGUMENT, sample,
                nvmlGpmSample_st{seconds(), percent});
}

nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t *query) {
    if (query->version != NVML_GPM_METRICS_GET_VERSION)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    if (query->sample2->at - query->sample1->at < 0.1)
        return NVML_ERROR_INVALID_ARGUMENT;
    for (unsigned i = 0; i < query->numMetrics; ++i) {
        nvmlGpmMetric_t &metric = query->metrics[i];
        metric.nvmlReturn =
            give(metric.metricId == NVML_GPM_METRIC_GRAPHICS_UTIL ? NVML_SUCCESS
                                                                  : NVML_ERROR_NOT_SUPPORTED,
                 &metric.value, query->sample2->percent);
    }
    return NVML_SUCCESS;
}
