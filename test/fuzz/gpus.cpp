// The way of a GPU's figures: from its driver's files, through the sampler, to the library.
#include "gpu/registry.hpp"
#include "gpu_program/attribution.hpp"
#include "gpu_program/meter.hpp"
#include "targets.hpp"

#include <boost/filesystem/operations.hpp>

namespace fuzz {
namespace {

using namespace cgp;
namespace fs = boost::filesystem;

void amd_files(std::string_view input) {
    if (!fs::exists("root/proc/7/fd")) {
        write_tree({"sys/class/kfd/kfd/dev", "sys/class/kfd/kfd/topology/nodes/1/properties"},
                   "240:0\fdrm_render_minor 128\nlocation_id 256");
        fs::create_directories("root/proc/7/fd");
        fs::create_symlink("/dev/dri/renderD128", "root/proc/7/fd/3");
    }
    write_tree({"proc/7/fdinfo/3", "sys/class/kfd/kfd/topology/nodes/1/gpu_id",
                "sys/class/kfd/kfd/proc/8/vram_5", "sys/bus/pci/devices/0000:01:00.0/product_name",
                "sys/bus/pci/devices/0000:01:00.0/gpu_busy_percent",
                "sys/bus/pci/devices/0000:01:00.0/hwmon/hwmon0/power1_input"},
               input);
    const Sysroot root("root");
    const gpu::Reading reading = gpu::amd_meter(root, "0000:01:00.0")->read().at(0);
    require(reading.percent.value_or(0) <= 100);
    gpu::parse_readings(gpu::line_of({reading}));
}

void usage(std::string_view input) {
    Stats stats;
    gpu::Usage::parse(input).report(3000000, {{"c 195:0 rwm", 1}}, stats);
}

void request(std::string_view input) {
    gpu::Request::parse(input);
}

void readings(std::string_view input) {
    gpu::Accounts accounts{{"job",
                            {.request = {.directory = "/sys/fs/cgroup/job",
                                         .mount = {.v2 = true},
                                         .path = "/job",
                                         .granted = {{"GPU-1", 1}}}}}};
    for (const gpu::Reading &reading : gpu::parse_readings(input))
        gpu::attribute(reading, accounts);
    usage(accounts.at("job").usage.str());
}

} // namespace

std::vector<Target> gpu_targets() {
    return {{"amd-files",
             "drm-pdev:\t0000:01:00.0\ndrm-client-id:\t4\ndrm-engine-gfx:\t9 ns\n"
             "drm-memory-vram:\t12 KiB\n\f5\f4096\fMI210\f40\f90000000",
             amd_files},
            {"gpu-readings",
             R"([{"id":"GPU-1","model":"m","minor":"0","address":"a","device":"c 195:0 rwm",)"
             R"("usec":2000000,"span_usec":1000000,"percent":50,"watts":70,"memory_total":9,)"
             R"("clients":[{"pid":7,"cgroups":"0::/job\n","memory":4,"work":1},)"
             R"({"pid":8,"cgroups":"0::/\n","work":3}]}])",
             readings},
            {"gpu-request",
             R"({"directory":"/sys/fs/cgroup/job","inode":7,"v2":true,"controllers":1,)"
             R"("path":"/job","granted":[{"name":"GPU-1","usec":1}]})",
             request},
            {"gpu-usage",
             R"({"memory_peak":4,"gpus":[{"id":"GPU-1","model":"m","minor":"0","address":"a",)"
             R"("since":1,"until":2000000,"idle_usec":0,"percent":5,"memory":4,"memory_peak":4,)"
             R"("memory_was_unknown":false,)"
             R"("busy":{"value":5,"measured_usec":9,"seen_usec":9,"blind_usec":0},)"
             R"("energy":{"value":5,"measured_usec":9,"seen_usec":9,"blind_usec":0}}]})",
             usage}};
}

} // namespace fuzz
