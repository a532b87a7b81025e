// The library's parsers that read whole files and trees of them.
#include "base/files.hpp"
#include "gpu/program.hpp"
#include "hierarchy/version.hpp"
#include "host/process.hpp"
#include "host/sysroot.hpp"
#include "model/peaks.hpp"
#include "node/ledger.hpp"
#include "targets.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <boost/filesystem/operations.hpp>

// Takes the place of the library's own, which would start cgplugin-gpu.
// NOLINTNEXTLINE(performance-unnecessary-value-param): as the library declares it
std::string cgp::gpu::run_gpu_program(std::vector<std::string> /*arguments*/,
                                      const Deadline & /*deadline*/) {
    return read_file("root/description").value();
}

namespace fuzz {
namespace {

using namespace cgp;
namespace fs = boost::filesystem;

// A file of another boot is not read any further, so BOOT stands for this one.
void state_files(std::string_view input) {
    static const std::string boot(trim(read_file("/proc/sys/kernel/random/boot_id").value_or("")));
    const auto as = [&](const char *format) {
        std::string text = boost::replace_first_copy(std::string(input), "BOOT", boot);
        return file_holding(boost::replace_first_copy(text, "FORMAT", format));
    };
    if (input.find("closed") != std::string_view::npos)
        Accelerators::load(as("cgplugin-accelerators"));
    Ledger(as("cgplugin-ledger").c_str(), nullptr, 0).holders();
}

void sysfs(std::string_view input) {
    write_tree(
        {"sys/devices/system/cpu/online", "proc/meminfo", "sys/devices/system/node/node0/cpulist",
         "sys/devices/system/node/node0/meminfo", "sys/devices/system/node/node0/distance",
         "sys/devices/system/cpu/cpu0/topology/thread_siblings_list",
         "sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages", "sys/class/kfd/kfd/dev",
         "sys/class/kfd/kfd/topology/nodes/1/properties", "sys/class/drm/renderD128/device/uevent",
         "sys/class/mic/mic0/dev", "sys/class/mic/mic0/device/numa_node",
         "proc/driver/nvidia/gpus/0/information", "proc/devices", "description"},
        input);
    Sysroot("root").driver_major("nvidia-uvm");
    Accelerators::discover({.sysroot = "root"});
    const Topology topology = Topology::read("root");
    for (const auto &[id, node] : topology.nodes)
        require(topology.cpus.includes(node.cpus));
}

// A group whose control files all hold the same text.
class SameText final : public Source {
public:
    explicit SameText(std::string_view text) : text_(text) {
        file_holding(text);
        static const DirPtr linked = [] {
            for (const char *name :
                 {"io.stat", "io.max", "io.weight", "cpu.max", "cpu.weight", "memory.max",
                  "cpuset.cpus", "cpu.shares", "cpu.cfs_quota_us", "memory.limit_in_bytes",
                  "memory.memsw.limit_in_bytes", "blkio.throttle.read_bps_device",
                  "blkio.throttle.io_service_bytes_recursive"})
                if (!fs::exists(name))
                    fs::create_hard_link("input", name);
            return Dir::open(".");
        }();
        dir_ = linked;
    }
    std::string_view read(const char * /*file*/) override { return text_; }
    const Dir &dir() override { return *dir_; }
    const Mount &mount() const override { return mount_; }
    bool may_use(uint32_t /*feature*/) const override { return true; }
    HostFacts &host_facts() override { return host_facts_; }

private:
    std::string_view text_;
    DirPtr dir_;
    Mount mount_{.memory_hugetlb_accounting = true};
    HostFacts host_facts_;
};

void control_files(std::string_view input) {
    parse_process(input);
    std::vector<uint64_t> stored;
    for (const auto word : split(input))
        stored.push_back(parse_number(word).value_or(0));
    Peaks peaks;
    peaks.merge(stored);

    SameText source(input);
    std::vector<const Controller *> controllers;
    for (const Version *version : {&cgroup_v1, &cgroup_v2}) {
        Sample sample;
        for (const Controller *controller : version->controllers) {
            controllers.push_back(controller);
            controller->sample(source, sample);
        }
        peaks.observe(sample);
    }
    // Only a list of CPUs is refused, and that must not hide the other files.
    for (const Controller *controller : controllers) {
        try {
            Limits limits;
            controller->read_limits({source.dir(), limits});
        } catch (const Error &error) {
            require(*error.what() != '\0');
        }
    }
}

} // namespace

std::vector<Target> file_targets() {
    return {
        {"state-files",
         R"({"format":"FORMAT","version":1,"boot":"BOOT","records":[)"
         R"({"closed":["c 195:1 rwm"],"warnings":["w"],"bound":1,"charges":[],"cpus":"4,6",)"
         R"("devices":[],"gpus":[],"mems":"1","mics":[],"name":"1","placed_usec":8,)"
         R"("request":[],"shared":0,"state":"active"},)"
         R"({"kind":1,"id":"GPU-1","address":"","node":0,"runtime_name":"0","controls":[],)"
         R"("bound":0,"charges":[],"cpus":"5","devices":["c 195:0 rwm"],"gpus":["GPU-1"],)"
         R"("mems":"1","mics":[],"name":"2","placed_usec":9,"request":["any gpus 1"],)"
         R"("shared":0,"state":"stuck"}]})",
         state_files},
        {"sysfs",
         "0-1\fMemTotal: 1024 kB\nHugepagesize: 2048 kB\f0-1\fNode 0 MemTotal: 1024 kB\f10\f0-1\f"
         "2\f240:0\fdrm_render_minor 128\nlocation_id 256\fPCI_SLOT_NAME=0000:01:00.0\f245:2\f0\f"
         "Device Minor: 1\fCharacter devices:\n234 nvidia-uvm\nBlock\f"
         R"({"failed":0,"cause":"","gpus":[{"address":"a","uuid":"GPU-1","minor":0,"mig":false,)"
         R"("mig_devices":[{"gpu_instance":1,"compute_instance":0,"uuid":"MIG-1"}]}]})",
         sysfs},
        {"control-files",
         "7 (a) b) S 1 7 7 0 -1 64 1 2 3 4 5 6 7 8 20 0 1 0 9 10 11\nanon 5\nfile 9\nshmem 1\n"
         "total_rss 4\ntotal_cache 3\n8:0 rbytes=1 wbps=2\n8:0 Read 4\nsome avg10=0 total=3\n",
         control_files}};
}

} // namespace fuzz
