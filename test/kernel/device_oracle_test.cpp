// Random device policies: the filter, our use of v1, and the v1 controller itself must agree.
#include "kernel.hpp"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <random>

namespace {

constexpr int first_major = 240;
constexpr int any = -1;

struct Device {
    char type;
    int major_number;
    int minor_number;

    std::string path() const {
        return "/dev/cgp-nodes/" + (type + to_string(major_number)) + "." + to_string(minor_number);
    }
    bool make(const std::string &at) const {
        return mknod(at.c_str(), type == 'c' ? S_IFCHR : S_IFBLK,
                     makedev(static_cast<unsigned>(major_number),
                             static_cast<unsigned>(minor_number))) == 0;
    }
};

// Rules name two majors and two minors. The third of each is reached only by wildcards.
std::vector<Device> all_devices() {
    std::vector<Device> devices;
    for (const char type : {'c', 'b'})
        for (int number = 0; number < 9; number++)
            devices.push_back({type, first_major + number / 3, number % 3});
    return devices;
}

struct Rule {
    bool allow;
    Device pattern;
    std::string access;

    std::string text(char type) const {
        const auto part = [](int number) { return number == any ? "*" : to_string(number); };
        return type + (" " + part(pattern.major_number)) + ":" + part(pattern.minor_number) + " " +
               access;
    }
    bool covers(const Device &device, char request) const {
        return (pattern.type == 'a' || pattern.type == device.type) &&
               (pattern.major_number == any || pattern.major_number == device.major_number) &&
               (pattern.minor_number == any || pattern.minor_number == device.minor_number) &&
               access.find(request) != std::string::npos;
    }
};

struct Case {
    bool allow_by_default;
    std::vector<Rule> rules;

    Names texts() const {
        Names lines;
        for (const Rule &rule : rules)
            lines.push_back((rule.allow ? "allow " : "deny ") + rule.text(rule.pattern.type));
        return lines;
    }
    Policy policy() const {
        return Policy(allow_by_default ? CGP_DEVICES_ALLOW : CGP_DEVICES_DENY, texts());
    }
    // For one kind of access the header leaves no doubt: the last rule that covers it decides.
    bool allows(const Device &device, char request) const {
        const auto last = std::find_if(rules.rbegin(), rules.rend(), [&](const Rule &rule) {
            return rule.covers(device, request);
        });
        return last == rules.rend() ? allow_by_default : last->allow;
    }
};

// Without `holes`, every rule is an exception to the default, which is all that raw v1 can say.
Case random_case(std::minstd_rand &random, bool holes) {
    const auto below = [&](unsigned limit) { return static_cast<int>(random() / 16 % limit); };
    Case made{below(2) == 0, {}};
    for (int left = below(7); left > 0; left--) {
        const Names accesses{"r", "w", "m", "rw", "rm", "wm", "rwm"};
        const bool hole = holes && below(3) == 0;
        made.rules.push_back(
            {made.allow_by_default == hole,
             {std::string_view("cccbba").at(static_cast<size_t>(below(6))),
              below(4) == 0 ? any : first_major + below(2), below(4) == 0 ? any : below(2)},
             accesses.at(static_cast<size_t>(below(7)))});
    }
    return made;
}

// Answers each question with six letters a device: read, write, mknod, both, existence, a space.
Process start_prober(const Job &job) {
    shell("mkdir -p /dev/cgp-nodes");
    for (const Device &device : all_devices())
        device.make(device.path());
    Process prober = Process::fork([] {
        const std::string fresh = "/dev/cgp-nodes/made-by-" + to_string(getpid());
        while (listen()) {
            std::string answers;
            for (const Device &device : all_devices()) {
                const auto may = [&](int how) { return access(device.path().c_str(), how) == 0; };
                answers += {may(R_OK) ? 'r' : '-',
                            may(W_OK) ? 'w' : '-',
                            device.make(fresh) && unlink(fresh.c_str()) == 0 ? 'm' : '-',
                            may(R_OK | W_OK) ? 'b' : '-',
                            may(F_OK) ? 'f' : '-',
                            ' '};
            }
            tell(answers);
        }
    });
    REQUIRE(job.attach({prober.pid()}) == CGP_OK);
    return prober;
}

void check_single_accesses(const Case &policy, const std::string &answers) {
    std::string expected = answers;
    size_t at = 0;
    for (const Device &device : all_devices()) {
        for (const char request : {'r', 'w', 'm'})
            expected.at(at++) = policy.allows(device, request) ? request : '-';
        at += 3;
    }
    REQUIRE(answers == expected);
}

void write_raw(const Job &job, const Case &policy) {
    const auto file = [&](bool allow) {
        return job.directory(CGP_CONTROLLER_DEVICES) + (allow ? "/devices.allow" : "/devices.deny");
    };
    write_file(file(policy.allow_by_default), "a");
    for (const Rule &rule : policy.rules)
        for (const char type : {'c', 'b'}) // to v1, "a" means a new default
            if (rule.pattern.type == type || rule.pattern.type == 'a')
                write_file(file(rule.allow), rule.text(type));
}

// A hybrid host's v2 tree alone, where policies become filters.
Job filtered_job(const Sandbox &box) {
    cgp_context_options settings = box.settings;
    const std::string mount = mount_of("unified");
    settings.mount_point = mount.c_str();
    settings.controllers = CGP_CONTROLLER_UNIFIED | CGP_CONTROLLER_DEVICES;
    const Context context(settings);
    REQUIRE((cgp_context_v2_controllers(context) & CGP_CONTROLLER_DEVICES) != 0);
    return context.root().create("filtered");
}

} // namespace

TEST_CASE("policies decide exactly as the v1 controller does", "[devices][oracle][long]") {
    if (mode() != Mode::hybrid)
        SKIP("only a hybrid host has both the controller and the filter");
    const Sandbox box;
    const Job raw = box.root.create("raw");
    const Job lowered = box.root.create("lowered");
    const Job filtered = filtered_job(box);
    Process oracle = start_prober(raw);
    Process by_controller = start_prober(lowered);
    Process by_filter = start_prober(filtered);

    std::minstd_rand random(Catch::getSeed());
    for (int round = 0; round < scaled(3000, 150); round++) {
        const Case policy = random_case(random, false);
        CAPTURE(Catch::getSeed(), round, policy.allow_by_default, policy.texts());
        write_raw(raw, policy);
        const std::string truth = oracle.ask();
        check_single_accesses(policy, truth);
        REQUIRE(filtered.set_devices(policy.policy()) == CGP_OK);
        REQUIRE(by_filter.ask() == truth);
        REQUIRE(lowered.set_devices(policy.policy()) == CGP_OK);
        REQUIRE(by_controller.ask() == truth);
    }
}

TEST_CASE("a policy with holes is enforced as written, or refused", "[devices][oracle][long]") {
    const Sandbox box;
    std::vector<Job> jobs{box.root.create("native")};
    if (mode() == Mode::hybrid)
        jobs.push_back(filtered_job(box));
    std::vector<Process> probers;
    probers.reserve(jobs.size());
    for (const Job &job : jobs)
        probers.push_back(start_prober(job));

    std::minstd_rand random(Catch::getSeed());
    const int rounds = scaled(2000, 60);
    int enforced = 0;
    for (int round = 0; round < rounds; round++) {
        const Case policy = random_case(random, true);
        CAPTURE(Catch::getSeed(), round, policy.allow_by_default, policy.texts());
        Names answers;
        for (size_t index = 0; index < jobs.size(); index++) {
            const Result result = jobs[index].set_devices(policy.policy());
            if (result == CGP_E_UNSUPPORTED && !on_v2() && index == 0)
                continue;
            REQUIRE(result == CGP_OK);
            answers.push_back(probers[index].ask());
            check_single_accesses(policy, answers.back());
            REQUIRE(answers.back() == answers.front());
        }
        enforced += answers.size() == jobs.size() ? 1 : 0;
    }
    CHECK(enforced > rounds / 2);
}
