#include "guest.hpp"

#include <fmt/format.h>

#include <sys/stat.h>
#include <sys/sysmacros.h>

namespace {

// Those of `devices` that the job may open. Without a driver, that gives ENXIO and not EPERM.
Names opened(const Job &job, const Names &devices) {
    Names allowed;
    for (const std::string &device : devices) {
        const auto numbers = rig::split(device, ':');
        const rig::ScratchFile node;
        ::unlink(node.path().c_str());
        REQUIRE(::mknod(node.path().c_str(), S_IFCHR | 0600,
                        makedev(std::stoi(numbers[0]), std::stoi(numbers[1]))) == 0);
        if (job.run("open " + node.path() + " rw") != "open: EPERM")
            allowed.push_back(device);
    }
    return allowed;
}

struct AllKinds : Machine {
    AllKinds() : Machine({{0, {"0", "1"}, 512}}) {
        add_nvidia({{2, 0, true, {{1, 0}, {2, 0}}}, {1, 0, true}});
        add_amd(0, 0);
        add_mic(0, 0);
    }
};

// This guest's own CPUs and memory.
struct Real : Folder {
    Real() {
        REQUIRE(::symlink("/sys", path("sys").c_str()) == 0);
        REQUIRE(::symlink("/proc", path("proc").c_str()) == 0);
    }
};

} // namespace

TEST_CASE_METHOD(Tree, "a GPU opens only for its job, though the site allows every device",
                 "[guest]") {
    const Names devices{"195:0", "195:1", "195:255", "1:3"};
    CHECK(opened(start("a", {{.cpus = 1, .gpus = 1}}), devices) ==
          Names{"195:0", "195:255", "1:3"});
    CHECK(opened(start("b", {{.gpus = 1}}), devices) == Names{"195:1", "195:255", "1:3"});
    CHECK(opened(start("c", {{.cpus = 1}}), devices) == Names{"195:255", "1:3"});
}

TEST_CASE_METHOD(Confined<AllKinds>,
                 "each kind of accelerator opens with what it needs, and no more", "[guest]") {
    const Names devices{"195:1",   "195:2",   "195:255", "511:0", "238:282", "238:283", "238:291",
                        "238:292", "226:128", "226:1",   "241:0", "245:0",   "245:1",   "245:2"};
    const auto only = [&](const std::string &name, const Part &part) {
        host.place(name, {part});
        const rig::Policy policy(CGP_DEVICES_DENY);
        call(cgp_accelerators_confine, host.accelerators.get(), host.get(name).get(), policy);
        return opened(root.create(name, {}, policy), devices);
    };
    CHECK(opened(start("none", {}), devices) ==
          Names{"195:255", "511:0", "241:0", "245:0", "245:1"});
    CHECK(only("mig1", {.gpus = 1}) == Names{"195:2", "195:255", "511:0", "238:282", "238:283"});
    CHECK(only("mig2", {.gpus = 1}) == Names{"195:2", "195:255", "511:0", "238:291", "238:292"});
    CHECK(only("amd", {.gpus = 1}) == Names{"226:128", "226:1", "241:0"});
    CHECK(only("mic", {.mics = 1}) == Names{"245:0", "245:1", "245:2"});
}

TEST_CASE_METHOD(Tree, "a lost or damaged ledger is rebuilt from the tree", "[guest]") {
    start("suspended", {{.cpus = 1}});
    host.suspend("suspended");
    start("running", {{.cpus = 1, .gpus = 1}});
    start("shared", {});
    SECTION("truncated") {
        machine.put("ledger", rig::read_file(path).substr(0, 200));
    }
    SECTION("removed") {
        machine.remove("ledger");
    }
    CHECK(host.names() == Names{"running", "shared", "suspended"});
    CHECK(host.place("new", {{.gpus = 1}}) == "0-1 / 0 GPU-1");
    CHECK(host.resume("suspended") == "1 / 0");
    CHECK(host.try_place("more", {{1}}) == CGP_E_BUSY);
}

TEST_CASE_METHOD(Tree, "a job whose reservation is lost before it is bound cannot go on",
                 "[guest]") {
    host.place("job", {{.cpus = 1, .gpus = 1}});
    machine.remove("ledger");
    root.create("job");
    CHECK(attempt(cgp_ledger_bind, host.ledger.get(), "job") == CGP_E_GONE);
}

TEST_CASE_METHOD(Tree, "a group that somebody else made keeps its CPUs, and on v1 its GPU",
                 "[guest]") {
    const Job foreign = root.create("foreign", {{CGP_LIMIT_CPUS, "0"}},
                                    rig::Policy(CGP_DEVICES_DENY, {"allow c 195:0 rwm"}));
    root.create("unlimited");
    CHECK(host.place("a", {{1}}) == "1 / 0");
    if (!rig::on_v2())
        CHECK(host.try_place("b", {{.gpus = 2}}) == CGP_E_BUSY);
    host.suspend("foreign");
    CHECK(host.place("b", {{1}}) == "0 / 0");
    CHECK(host.release("a") == CGP_OK);
    CHECK_THAT(host.resume("foreign"), StartsWith("1 / 0"));
}

TEST_CASE_METHOD(Tree, "a holder ends with its group, and one that has none yet stays", "[guest]") {
    host.place("starting", {{1}});
    const Job job = start("job", {{1}});
    SECTION("removed without a release") {
        CHECK(job.destroy().result == CGP_OK);
    }
    SECTION("released while its empty group is there") {
        CHECK(host.release("job") == CGP_OK);
    }
    CHECK(host.names() == Names{"starting"});
    CHECK(host.place("next", {{1}}) == "1 / 0");
    CHECK(attempt(cgp_ledger_bind, host.ledger.get(), "starting") == CGP_E_GONE);
}

TEST_CASE_METHOD(Confined<Real>, "jobs run on the cores and nodes of a real NUMA host",
                 "[guest][numa]") {
    if (!rig::exists("/sys/devices/system/node/node1/cpu7"))
        SKIP("needs 2 nodes, each with 2 cores of 2 threads");
    const auto allowed = [](const Job &job) {
        return job.run("widen") + "; mems: " + job.read(CGP_CONTROLLER_CPUSET, "cpuset.mems");
    };
    CHECK(host.capacity(CGP_RESOURCE_CPUS) == 4);
    CHECK_THAT(allowed(start("a", {{2, 64 * MiB}})), StartsWith("cpus: 0,2; mems: 0"));
    host.rules.threads = CGP_THREADS_CORE;
    CHECK_THAT(allowed(start("b", {{1, 64 * MiB}})), StartsWith("cpus: 4,5; mems: 1"));

    const rig::Setting offline("/sys/devices/system/cpu/cpu6/online", "0");
    host.rules.topology = nullptr;
    CHECK_THAT(allowed(start("c", {{1}})), StartsWith("cpus: 7; mems: 1"));
}
