#include "node.hpp"

#include "rig/process.hpp"

#include <csignal>
#include <sys/stat.h>
#include <sys/wait.h>

namespace {

// "ID ADDRESS NODE" for each.
Names listed(const Accelerators &set) {
    Names lines;
    for (size_t i = 0; i < cgp_accelerators_count(set.get()); ++i)
        lines.push_back(std::string(cgp_accelerators_id(set.get(), i)) + " " +
                        cgp_accelerators_address(set.get(), i) + " " +
                        to_string(cgp_accelerators_node(set.get(), i)));
    return lines;
}

std::string warning(const Accelerators &set) {
    const char *text = cgp_accelerators_warning(set.get(), 0);
    return text == nullptr ? "" : text;
}

Names environment(const Host &host, const std::string &name, uint32_t flags = 0) {
    return adapter::array<std::string, char *>(
        cgp_accelerators_environment, host.accelerators.get(), host.get(name).get(), flags);
}

rig::Result try_discover(const cgp_discovery_options &settings) {
    return attempt_make<Accelerators>(cgp_accelerators_discover, &settings);
}

} // namespace

TEST_CASE("NVIDIA GPUs are found in one run of nvidia-smi, each with its node") {
    const Machine machine;
    machine.add_nvidia({{.minor = 11, .node = 1}, {.minor = 0}});
    const Host host(machine);
    CHECK(listed(host.accelerators) == Names{"GPU-11 0000:3b:00.0 1", "GPU-0 0000:30:00.0 0"});
    CHECK(cgp_accelerators_kind(host.accelerators.get(), 0) == CGP_ACCELERATOR_NVIDIA);
    CHECK(cgp_accelerators_id(host.accelerators.get(), 2) == nullptr);
    CHECK(rig::read_file(machine.path("calls")) == "-q -x");

    host.place("both", {{.cpus = 1, .gpus = 2}});
    host.place("none", {{.cpus = 1}});
    CHECK(environment(host, "both") ==
          Names{"CUDA_VISIBLE_DEVICES=GPU-11,GPU-0", "CUDA_DEVICE_ORDER=PCI_BUS_ID"});
    CHECK(environment(host, "none") == Names{"CUDA_VISIBLE_DEVICES="});
}

TEST_CASE("each MIG instance counts as a GPU, and brings its compute instances") {
    const Machine machine;
    machine.add_nvidia({{.minor = 2, .mig = true, .devices = {{5, 0}, {1, 0}, {1, 1}}},
                        {.minor = 0, .mig = true, .devices = {{1, 0}}},
                        {.minor = 1, .mig = true}});
    const Host host(machine);
    CHECK(listed(host.accelerators) == Names{"GPU-2/gi1 0000:32:00.0 0", "GPU-2/gi5 0000:32:00.0 0",
                                             "GPU-0/gi1 0000:30:00.0 0"});
    CHECK_THAT(warning(host.accelerators), ContainsSubstring("0000:31:00.0 is closed"));
    for (const char *uuids : {"MIG-2-1,MIG-2-2", "MIG-2-0", "MIG-0-0"}) {
        host.place(uuids, {{.gpus = 1}});
        CHECK(environment(host, uuids).at(0) == std::string("CUDA_VISIBLE_DEVICES=") + uuids);
    }

    machine.remove("proc/driver/nvidia-caps");
    CHECK(try_discover(discovery_of(machine)) == CGP_E_UNSUPPORTED);
}

TEST_CASE("AMD GPUs are numbered as ROCm will see them") {
    const Machine machine;
    machine.add_amd(0, 0);
    machine.add_amd(1, 1);
    machine.put("sys/class/drm/renderD130/device/vendor", "0x8086\n");
    SECTION("from the compute driver's list") {}
    SECTION("from the render nodes alone") {
        machine.remove("sys/class/kfd/kfd/topology");
    }
    const Host host(machine);
    CHECK(listed(host.accelerators) ==
          Names{"amd-0000:c0:00.0 0000:c0:00.0 0", "amd-0000:c1:00.0 0000:c1:00.0 1"});
    host.place("job", {{.cpus = 1, .gpus = 1, .node = 1}});
    CHECK(environment(host, "job") == Names{"ROCR_VISIBLE_DEVICES=0"});
    CHECK(environment(host, "job", CGP_ENVIRONMENT_UNCONFINED) == Names{"ROCR_VISIBLE_DEVICES=1"});
}

TEST_CASE("an AMD GPU that ROCm cannot use is closed, since Vulkan still could") {
    const Machine machine;
    machine.add_amd(0, 0);
    machine.remove("sys/class/kfd");
    const Accelerators found = discover(machine);
    CHECK(listed(found).empty());
    CHECK_THAT(warning(found), ContainsSubstring("closed to jobs"));
    call(cgp_accelerators_save, found.get(), machine.path("saved").c_str());
    CHECK_THAT(rig::read_file(machine.path("saved")),
               ContainsSubstring(R"("closed":["c 226:128 rwm","c 226:1 rwm"])"));
}

TEST_CASE("a partition of an AMD GPU is on the node of its board") {
    const Machine machine;
    machine.add_amd(0, 1);
    machine.put("sys/class/kfd/kfd/topology/nodes/10/properties",
                "location_id 49153\ndomain 0\ndrm_render_minor 129\n");
    CHECK(listed(discover(machine)).at(1) == "amd-renderD129 0000:c0:00.0 1");
}

TEST_CASE("MICs are counted apart from GPUs, and a kind can be left alone") {
    const Machine machine;
    machine.add_mic(0, 0);
    machine.add_mic(1, 1);
    machine.add_nvidia({{.minor = 0}});
    auto settings = discovery_of(machine);
    settings.kinds = CGP_ACCELERATOR_MIC;
    CHECK(listed(make<Accelerators>(cgp_accelerators_discover, &settings)) ==
          Names{"mic0  0", "mic1  1"});
    CHECK_FALSE(rig::exists(machine.path("calls")));

    const Host host(machine);
    CHECK(host.capacity(CGP_RESOURCE_GPUS) == 1);
    CHECK(host.place("job", {{.cpus = 2, .mics = 2}}) == "0,4 / 0-1 mic0 mic1");
    CHECK(environment(host, "job") == Names{"CUDA_VISIBLE_DEVICES=", "OFFLOAD_DEVICES=0,1"});
}

TEST_CASE("a GPU whose driver is loaded is closed if the tool is missing") {
    const Machine machine;
    machine.put("proc/driver/nvidia/gpus/0000:30:00.0/information",
                "Model: \t\t A100\nDevice Minor: \t 3\n");
    const Accelerators found = discover(machine);
    CHECK(listed(found).empty());
    CHECK_THAT(warning(found), ContainsSubstring("0000:30:00.0 is closed"));
    call(cgp_accelerators_save, found.get(), machine.path("saved").c_str());
    CHECK_THAT(rig::read_file(machine.path("saved")), ContainsSubstring("c 195:3 rwm"));
}

TEST_CASE("a host without the tool or its driver has no NVIDIA GPU") {
    const Machine machine;
    CHECK(listed(discover(machine)).empty());
    machine.script("echo \"NVIDIA-SMI has failed because it couldn't communicate\"; exit 9");
    CHECK(listed(discover(machine)).empty());
    CHECK_THAT(warning(discover(machine)), ContainsSubstring("couldn't communicate"));

    // Unless the driver knows better.
    machine.put("proc/driver/nvidia/gpus/0000:30:00.0/information", "");
    CHECK(try_discover(discovery_of(machine)) == CGP_E_SYSTEM);
}

TEST_CASE("a GPU with a corrupt infoROM still counts") {
    const Machine machine;
    machine.add_nvidia({{.minor = 0}});
    machine.script("cat report.xml; echo 'WARNING: infoROM is corrupted'; exit 14");
    CHECK(listed(discover(machine)).size() == 1);
}

TEST_CASE("a tool that fails is an error, and never a shorter list of GPUs") {
    const Machine machine;
    machine.add_nvidia({{.minor = 0}, {.minor = 1}});
    const auto [commands, cause] = GENERATE(table<std::string, std::string>({
        {"echo 'GPU is lost' >&2; exit 15", "GPU is lost"},
        {"cat report.xml; kill -KILL $$", "status 137"},
        {"head -n 16 report.xml", "cut short"},
        {"sed s/'gpus>2'/'gpus>3'/ report.xml", "counts 3 GPUs and describes 2"},
        {"sed s,'number>1<','number>N/A<', report.xml", "no minor number"},
        {"sed s,'number>1<','number>0<', report.xml", "shares its id or its device"},
        {"exec yes", "more than 16 MiB"},
    }));
    machine.script(commands);
    const auto result = try_discover(discovery_of(machine));
    CHECK(result == CGP_E_SYSTEM);
    CHECK_THAT(result.message, ContainsSubstring(cause));
}

TEST_CASE("a lost GPU is closed to all jobs, and the others still count") {
    const Machine machine;
    machine.add_nvidia({{.minor = 0}, {.minor = 1}});
    machine.put("proc/driver/nvidia/gpus/0000:30:00.0/information", "Device Minor: 0\n");
    machine.put("proc/driver/nvidia/gpus/0000:31:00.0/information", "Device Minor: 7\n");
    const std::string whole = GENERATE("exit 15", "exit 255", "head -n 16 report.xml",
                                       "sed s,'number>1<','number>N/A<', report.xml");
    machine.script("case $4 in '') " + whole +
                   ";; 0000:30:00.0) cat report.xml;; *) echo 'GPU is lost'; exit 15;; esac");
    const Accelerators found = discover(machine);
    CHECK(listed(found) == Names{"GPU-0 0000:30:00.0 0"});
    CHECK_THAT(warning(found),
               ContainsSubstring("0000:31:00.0 is closed") && ContainsSubstring("GPU is lost"));
    call(cgp_accelerators_save, found.get(), machine.path("saved").c_str());
    CHECK_THAT(rig::read_file(machine.path("saved")), ContainsSubstring("c 195:7 rwm"));
}

TEST_CASE("a tool that hangs is killed at the timeout, with what it started") {
    const Machine machine;
    machine.script("sleep 1000 & echo $! >pid; wait");
    auto settings = discovery_of(machine);
    // A loaded host may need longer to start the shell.
    for (settings.timeout_ms = 300; !rig::exists(machine.path("pid")); settings.timeout_ms *= 2)
        REQUIRE(try_discover(settings) == CGP_E_TIMED_OUT);
    const int pid = std::stoi(rig::read_file(machine.path("pid")));
    CHECK(rig::eventually([&] { return !rig::alive(pid); }));
    CHECK(::waitpid(-1, nullptr, WNOHANG) == -1);
}

TEST_CASE("the tool's path is a path, not a command") {
    const Machine machine;
    machine.add_nvidia({{.minor = 0}});
    const std::string odd = machine.path("smi; touch $HOME");
    REQUIRE(::rename(machine.path("usr/bin/nvidia-smi").c_str(), odd.c_str()) == 0);
    auto settings = discovery_of(machine);
    settings.nvidia_smi = odd.c_str();
    CHECK(listed(make<Accelerators>(cgp_accelerators_discover, &settings)).size() == 1);
    ::chmod(odd.c_str(), 0644);
    CHECK(try_discover(settings) == CGP_E_EXEC);
    settings.nvidia_smi = "nvidia-smi";
    CHECK(try_discover(settings) == CGP_E_INVALID);
}

TEST_CASE("discovery works in a daemon that ignores SIGCHLD and has closed its standard input") {
    const Machine machine;
    machine.add_nvidia({{.minor = 0}});
    CHECK(rig::in_child([&] {
              ::signal(SIGCHLD, SIG_IGN);
              ::close(STDIN_FILENO);
              rig::expect(listed(discover(machine)).size() == 1, "the GPU is missing");
          }).empty());
}

TEST_CASE("stored accelerators load without the tool, until they are damaged or the host reboots") {
    const Machine machine;
    machine.add_nvidia({{.minor = 0, .node = 1, .mig = true, .devices = {{1, 0}}}, {1, 0, true}});
    machine.add_amd(0, 1);
    const std::string path = machine.path("stored");
    CHECK(attempt_make<Accelerators>(cgp_accelerators_load, path.c_str()) == CGP_E_GONE);
    const auto found = discover(machine);
    call(cgp_accelerators_save, found.get(), path.c_str());
    machine.script("exit 1");

    const auto loaded = make<Accelerators>(cgp_accelerators_load, path.c_str());
    CHECK(listed(loaded) == listed(found));
    CHECK(warning(loaded) == warning(found));
    call(cgp_accelerators_save, loaded.get(), machine.path("again").c_str());
    std::string text = rig::read_file(path);
    CHECK(rig::read_file(machine.path("again")) == text);

    SECTION("damaged") {
        text.resize(text.size() / 2);
    }
    SECTION("from another boot") {
        text.insert(text.find("\"boot\":\"") + 8, "x");
    }
    machine.put("stored", text);
    CHECK(attempt_make<Accelerators>(cgp_accelerators_load, path.c_str()) == CGP_E_GONE);
}
