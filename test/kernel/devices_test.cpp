// Device policies, as a job meets them.
#include "kernel.hpp"

#include <linux/bpf.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <fcntl.h>

namespace {

const std::string allowed = "open: ok";
const std::string denied = "open: EPERM";

uint32_t attached_programs(const Job &job) {
    const int directory = open(job.directory().c_str(), O_RDONLY | O_CLOEXEC);
    bpf_attr request{};
    request.query.target_fd = static_cast<uint32_t>(directory);
    request.query.attach_type = BPF_CGROUP_DEVICE;
    const long result = syscall(SYS_bpf, BPF_PROG_QUERY, &request, sizeof request.query);
    close(directory);
    REQUIRE(result == 0);
    return request.query.prog_cnt;
}

// Somebody else's filter, which allows everything.
void attach_foreign_program(const Job &job) {
    const std::array<bpf_insn, 2> code{
        {{BPF_ALU64 | BPF_MOV | BPF_K, 0, 0, 0, 1}, {BPF_JMP | BPF_EXIT, 0, 0, 0, 0}}};
    bpf_attr load{};
    load.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
    load.insn_cnt = code.size();
    load.insns = reinterpret_cast<uintptr_t>(code.data());
    load.license = reinterpret_cast<uintptr_t>("");
    const auto program = static_cast<int>(syscall(SYS_bpf, BPF_PROG_LOAD, &load, 64));
    const int directory = open(job.directory().c_str(), O_RDONLY | O_CLOEXEC);
    bpf_attr attach{};
    attach.target_fd = static_cast<uint32_t>(directory);
    attach.attach_bpf_fd = static_cast<uint32_t>(program);
    attach.attach_type = BPF_CGROUP_DEVICE;
    attach.attach_flags = BPF_F_ALLOW_MULTI;
    const long result = syscall(SYS_bpf, BPF_PROG_ATTACH, &attach, 16);
    close(directory);
    close(program);
    REQUIRE(result == 0);
}

Policy without_zero() {
    return Policy(CGP_DEVICES_ALLOW, {"deny /dev/zero"});
}

} // namespace

TEST_CASE("default-deny lets through only what is listed", "[devices]") {
    const Sandbox box;
    const Job job =
        box.root.create("job", {}, Policy(CGP_DEVICES_DENY, {"allow c 1:3 rw", "allow c 1:5 r"}));
    CHECK(job.run("open /dev/null rw open /dev/zero r") == allowed + "; " + allowed);
    CHECK(job.run("open /dev/zero rw open /dev/full r") == denied + "; " + denied);
}

TEST_CASE("default-allow keeps out only what is listed", "[devices]") {
    const Sandbox box;
    const Job job = box.root.create("job", {}, Policy(CGP_DEVICES_ALLOW, {"deny /dev/zero w"}));
    CHECK(job.run("open /dev/zero r open /dev/full rw") == allowed + "; " + allowed);
    CHECK(job.run("open /dev/zero w open /dev/zero rw") == denied + "; " + denied);
}

TEST_CASE("a wildcard does not give away another job's GPU", "[devices]") {
    const ScratchFile mine;
    const ScratchFile theirs;
    REQUIRE(mknod(mine.path().c_str(), S_IFCHR | 0666, makedev(195, 0)) == 0);
    REQUIRE(mknod(theirs.path().c_str(), S_IFCHR | 0666, makedev(195, 1)) == 0);
    const Sandbox box;
    const Policy policy(CGP_DEVICES_DENY, {"allow c *:* rwm", "deny c 195:0", "deny c 195:1",
                                           "allow " + mine.path()});
    const Job job = box.root.create("job", {}, policy);
    CHECK(job.run("open " + mine.path() + " rw") == "open: ENXIO"); // allowed, but no driver
    CHECK(job.run("open " + theirs.path() + " r") == denied);
    CHECK(job.run("open /dev/fuse rw open /dev/vda r") == allowed + "; " + denied);
}

TEST_CASE("v1 does not open every device under a job that it cannot freeze", "[devices]") {
    const Sandbox box(CGP_FEATURE_FREEZE);
    const Job job = box.root.create("job", {}, Policy(CGP_DEVICES_DENY));
    Process process = job.start("ready input open /dev/zero r").ready();
    CHECK(job.set_devices(without_zero()) == (on_v2() ? CGP_OK : CGP_E_BUSY));
    CHECK(process.ask() == denied);
}

TEST_CASE("a policy changes under a running job", "[devices]") {
    const Sandbox box(GENERATE(as<uint32_t>{}, 0, CGP_FEATURE_BPF_REPLACE));
    const Job job = box.root.create("job", {}, without_zero());
    std::string actions;
    for (int round = 0; round < 4; round++)
        actions += "input open /dev/zero r ";
    Process process = job.start(actions + "pause");
    CHECK(process.ask() == denied);
    REQUIRE(job.set_devices(Policy(CGP_DEVICES_DENY, {"allow /dev/zero"})) == CGP_OK);
    CHECK(process.ask() == allowed);
    REQUIRE(job.set_devices(Policy(CGP_DEVICES_DENY)) == CGP_OK);
    CHECK(process.ask() == denied);
    REQUIRE(job.set_devices(Policy(CGP_DEVICES_ALLOW)) == CGP_OK);
    CHECK(process.ask() == allowed);
}

TEST_CASE("an update never opens what both policies deny", "[devices]") {
    const Sandbox box(GENERATE(as<uint32_t>{}, 0, CGP_FEATURE_BPF_REPLACE));
    const uint32_t default_action = GENERATE(as<uint32_t>{}, CGP_DEVICES_ALLOW, CGP_DEVICES_DENY);
    const auto policy = [&](const std::string &minor) {
        return default_action == CGP_DEVICES_ALLOW
                   ? Policy(default_action, {"deny c 1:5", "deny c 9:" + minor})
                   : Policy(default_action, {"allow c 1:3", "allow c 9:" + minor});
    };
    const Job job = box.root.create("job", {}, policy("1"));
    Process prober = Process::fork([&] {
        expect(job.attach({getpid()}) == CGP_OK, "cannot attach");
        while (listen())
            tell(access("/dev/zero", R_OK) != 0 && access("/dev/null", R_OK) == 0 ? "" : "gap");
    });
    REQUIRE(prober.ask() == silence);
    // The job looks before each system call of the update.
    std::string gaps;
    intercept([&] { call(cgp_group_set_devices, job, policy("2")); },
              [&](const SystemCall &) {
                  gaps += prober.ask();
                  return 0;
              });
    CHECK(gaps.empty());
}

TEST_CASE("a policy outlives its author, and applying it again adds nothing", "[devices][long]") {
    const Sandbox box(GENERATE(as<uint32_t>{}, 0, CGP_FEATURE_BPF_REPLACE));
    const Job job = box.root.create("job");
    if (on_v2())
        attach_foreign_program(job);
    CHECK(in_child([&] {
              for (int round = 0; round < scaled(100, 70); round++)
                  call(cgp_group_set_devices, box.root.open("job"), without_zero());
          }) == silence);
    CHECK(job.run("open /dev/zero r") == denied);
    if (on_v2())
        CHECK(attached_programs(job) == 2);
}

TEST_CASE("a child widens nothing", "[devices]") {
    const Sandbox box;
    const Job job = box.root.create("job", {},
                                    GENERATE(true, false)
                                        ? without_zero()
                                        : Policy(CGP_DEVICES_DENY, {"allow c 1:3", "allow c 1:7"}));
    const Job open_step = job.create("open", {}, Policy(CGP_DEVICES_ALLOW));
    CHECK(open_step.run("open /dev/zero r open /dev/null r") == denied + "; " + allowed);
    const Job listed =
        job.create("listed", {}, Policy(CGP_DEVICES_DENY, {"allow c 1:3", "allow c 1:5"}));
    CHECK(listed.run("open /dev/zero r open /dev/null r open /dev/full r") ==
          denied + "; " + allowed + "; " + denied);
    const Job narrower = job.create("narrower", {}, Policy(CGP_DEVICES_ALLOW, {"deny c 1:3"}));
    CHECK(narrower.run("open /dev/zero r open /dev/null r open /dev/full r") ==
          denied + "; " + denied + "; " + allowed);
}

TEST_CASE("a job's new policy reaches its steps", "[devices]") {
    const Sandbox box;
    const Job job = box.root.create("job", {}, Policy(CGP_DEVICES_ALLOW));
    const Job step = job.create("step");
    REQUIRE(job.set_devices(without_zero()) == CGP_OK);
    CHECK(step.run("open /dev/zero r") == denied);

    const Result result = job.set_devices(Policy(CGP_DEVICES_DENY));
    CHECK(result == (on_v2() ? CGP_OK : CGP_E_BUSY));
    CHECK(step.run("open /dev/zero r open /dev/null r") ==
          denied + "; " + (on_v2() ? denied : allowed));
}

TEST_CASE("a long policy works", "[devices][long]") {
    const int count = scaled(2048, 500);
    const bool listing = GENERATE(true, false);
    const std::string verb = listing ? "allow" : "deny";
    Names rules;
    for (int number = 1; number < count; number++)
        rules.push_back(verb + " c " + to_string(300 + number % 50) + ":" + to_string(number) +
                        " rw");
    rules.push_back(verb + " c 1:5 rw");
    const Sandbox box;
    const Job job =
        box.root.create("job", {}, Policy(listing ? CGP_DEVICES_DENY : CGP_DEVICES_ALLOW, rules));
    CHECK(job.run("open /dev/zero r open /dev/null r") ==
          (listing ? allowed + "; " + denied : denied + "; " + allowed));
}

TEST_CASE("a filter that cannot be attached fails the job", "[devices]") {
    if (!on_v2())
        SKIP("v1 needs no filter");
    const Sandbox box;
    SECTION("the group's 64 slots are full") {
        const Job job = box.root.create("job");
        for (int slot = 0; slot < 64; slot++)
            attach_foreign_program(job);
        const Result result = job.set_devices(without_zero());
        CHECK_FALSE(result == CGP_OK);
        CHECK(result.says("64"));
    }
    SECTION("BPF is not permitted") {
        int code = CGP_OK;
        intercept([&] { code = box.root.try_create("job", {}, without_zero()).code; },
                  [](const SystemCall &seen) { return seen.number == SYS_bpf ? EPERM : 0; });
        CHECK(code == CGP_E_NOT_DELEGATED);
        CHECK(box.area.content().empty());
    }
    SECTION("the token is no token") {
        const Policy policy = without_zero();
        call(cgp_devices_set_token, policy, STDIN_FILENO);
        CHECK_FALSE(box.root.try_create("job", {}, policy) == CGP_OK);
        CHECK(box.area.content().empty());
    }
}

TEST_CASE("a low limit on locked memory is no obstacle, and stays", "[devices]") {
    const Sandbox box;
    CHECK(in_child([&] {
              rlimit limit{0, 4096};
              expect_system(setrlimit(RLIMIT_MEMLOCK, &limit) == 0, "setrlimit");
              tell(box.root.create("job", {}, without_zero()).run("open /dev/zero r"));
              getrlimit(RLIMIT_MEMLOCK, &limit);
              expect(limit.rlim_cur == 0 && limit.rlim_max == 4096, "the limit has changed");
          }) == denied);
}
