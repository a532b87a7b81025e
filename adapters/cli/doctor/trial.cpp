// Makes a group, limits it, and has a real process try devices in it.
#include "access.hpp"
#include "base/fork.hpp"
#include "common/memory.hpp"
#include "doctor/finding.hpp"
#include "ending.hpp"
#include "system.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

namespace cli::doctor {
namespace {

enum Probe { opened_both, denied_zero_only, denied_null, could_not_enter };

Probe probe(cgp_group *group) {
    const auto entry = make<Entry>(cgp_entry_open, group);
    std::signal(SIGCHLD, SIG_DFL);
    const pid_t child = fork();
    if (child == 0) {
        if (cgp_entry_enter(entry.get()) != CGP_OK)
            _exit(could_not_enter);
        if (open("/dev/null", O_RDONLY | O_CLOEXEC) < 0)
            _exit(denied_null);
        const bool denied = open("/dev/zero", O_RDONLY | O_CLOEXEC) < 0 && errno == EPERM;
        _exit(denied ? denied_zero_only : opened_both);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child || !WIFEXITED(status))
        return could_not_enter;
    return static_cast<Probe>(WEXITSTATUS(status));
}

Group create_limited(cgp_context *context, cgp_group *root) {
    const auto limits = make<Limits>(cgp_limits_new);
    if ((cgp_context_controllers(context) & CGP_CONTROLLER_MEMORY) != 0)
        call(cgp_limits_set_text, limits.get(), CGP_LIMIT_MEMORY_MAX_BYTES, 0, "256M");
    auto options = adapter::options<cgp_group_options>();
    options.limits = limits.get();
    const std::string name = fmt::format("cgplugin-doctor-{}", getpid());
    return make<Group>(cgp_group_create, root, name.c_str(), &options);
}

// Uses the controller in a way that the trial process can live with.
void try_controller(cgp_group *group, uint32_t controller) {
    if (controller == CGP_CONTROLLER_FREEZER) {
        call(cgp_group_freeze, group, 0U);
        call(cgp_group_thaw, group);
        return;
    }
    const Limits own = read_limits(group);
    const auto limits = make<Limits>(cgp_limits_new);
    if (controller == CGP_CONTROLLER_CPU)
        call(cgp_limits_set, limits.get(), CGP_LIMIT_CPU_QUOTA_USEC, 0, CGP_UNLIMITED);
    if (controller == CGP_CONTROLLER_PIDS)
        call(cgp_limits_set, limits.get(), CGP_LIMIT_PIDS_MAX, 0, 16);
    if (controller == CGP_CONTROLLER_CPUSET)
        call(cgp_limits_set_text, limits.get(), CGP_LIMIT_CPUS, 0,
             cgp_limits_get_list(own.get(), CGP_LIMIT_CPUS));
    uint32_t key = 0;
    uint64_t page_size = 0;
    for (size_t at = 0; cgp_limits_at(own.get(), at, &key, &page_size) == CGP_OK; ++at)
        if (controller == CGP_CONTROLLER_HUGETLB && key == CGP_LIMIT_HUGETLB_MAX_BYTES)
            call(cgp_limits_set, limits.get(), key, page_size, 0);
    call(cgp_group_limit, group, limits.get(), 0U);
}

// A controller may be there and still not work.
std::optional<Finding> try_controllers(cgp_group *group, uint32_t granted) {
    for (const uint32_t controller :
         {CGP_CONTROLLER_CPUSET, CGP_CONTROLLER_CPU, CGP_CONTROLLER_PIDS, CGP_CONTROLLER_HUGETLB,
          CGP_CONTROLLER_FREEZER}) {
        try {
            if ((granted & controller) != 0)
                try_controller(group, controller);
        } catch (const cgp::Error &failure) {
            return Finding{
                "delegation",
                (controller & essential_controllers) != 0 ? Status::failure : Status::warning,
                fmt::format("{} does not work: {}", controller_names(controller), failure.what()),
                "Mend that, or ask for no limit that needs this controller."};
        }
    }
    return std::nullopt;
}

Finding judge_delegation(const std::string &where, uint32_t granted, uint32_t on_host) {
    const uint32_t withheld = on_host & ~granted & (CGP_CONTROLLER_UNIFIED - 1);
    if (withheld == 0)
        return {"delegation", Status::ok, "confined a trial process below " + where};
    // systemd keeps cpuset from users unless told otherwise; a scheduler runs as root.
    const uint32_t needed =
        geteuid() == 0 ? essential_controllers : uint32_t{CGP_CONTROLLER_MEMORY};
    return {"delegation", (withheld & needed) != 0 ? Status::failure : Status::warning,
            fmt::format("{} is not given {}", where, controller_names(withheld)),
            "Add them to Delegate= of the unit (user@.service for users), or to "
            "cgroup.subtree_control of each cgroup above."};
}

Finding judge_swap(cgp_context *context) {
    if (has_feature(context, CGP_FEATURE_SWAP))
        return {"swap", Status::ok, "swap is accounted"};
    if (!host_has_swap())
        return {"swap", Status::ok, "swap is not accounted, and the node has none"};
    return {"swap", Status::warning,
            "swap is not accounted, so a job at its memory limit can fill the swap space",
            "Boot with swapaccount=1, or turn swap off."};
}

Finding judge_peaks(cgp_context *context, cgp_group *group) {
    constexpr const char *check = "memory_peaks";
    if ((cgp_context_controllers(context) & CGP_CONTROLLER_MEMORY) == 0)
        return {check, Status::skipped, "there is no memory controller"};
    try {
        call(cgp_context_check_probe, context);
        return {check, Status::ok, "exact: the BPF probe counts every page"};
    } catch (const cgp::Error &failure) {
        const std::string method =
            peak_is_sampled(group, MemoryMeasure::resident)
                ? "sampled, so a short spike can be missed: the kernel keeps no peak, and "
                : "upper bounds that include file cache: ";
        if (geteuid() != 0)
            return {check, Status::skipped, "for this user, " + method + failure.what()};
        return {check, Status::warning, method + failure.what(),
                "Jobs are confined all the same. Remove that obstacle for exact peaks."};
    }
}

Finding try_devices(cgp_group *group) {
    try {
        const auto policy = make<Devices>(cgp_devices_new, CGP_DEVICES_ALLOW);
        call(cgp_devices_add, policy.get(), CGP_DEVICES_DENY, "c 1:5 rwm");
        call(cgp_group_set_devices, group, policy.get());
    } catch (const cgp::Error &failure) {
        if (geteuid() != 0)
            return {"devices", Status::skipped, "only root can set a device policy"};
        return {"devices", Status::failure, failure.what(),
                "v2 needs CONFIG_CGROUP_BPF and the right to call bpf(); v1 needs the devices "
                "controller."};
    }
    if (probe(group) == denied_zero_only)
        return {"devices", Status::ok, "a trial process was refused /dev/zero and given /dev/null"};
    return {"devices", Status::failure,
            "a policy that denies only /dev/zero was accepted, but a trial process saw otherwise",
            "Look for another device filter above it, with 'bpftool cgroup tree'."};
}

void fill(Trial &trial, const std::string &root, uint32_t on_host) {
    const auto options = temporary_root(root, CGP_CONTROLLERS_DEFAULT);
    const auto context = make<Context>(cgp_context_open, &options);
    const auto parent = make<Group>(cgp_context_root, context.get());
    const ScopedGroup group(create_limited(context.get(), parent.get()).release());
    const std::string where = cgroup_path(parent.get());
    trial.controllers = cgp_context_controllers(context.get());
    const std::optional<Finding> broken = try_controllers(group.get(), trial.controllers);
    if (probe(group.get()) == could_not_enter)
        fail("a trial process could not enter a group below " + where);
    trial.delegation = judge_delegation(where, trial.controllers, on_host);
    if (broken && broken->status > trial.delegation.status)
        trial.delegation = *broken;
    trial.swap = judge_swap(context.get());
    trial.peaks = judge_peaks(context.get(), group.get());
    trial.devices = try_devices(group.get());
}

} // namespace

Trial run_trial(const std::string &root, uint32_t host_controllers) {
    // An interruption takes effect after the trial's group has been removed.
    const cgp::SignalsBlocked blocked;
    const char *reason = "there is no group to try it in";
    Trial trial{{},
                {"devices", Status::skipped, reason},
                {"swap", Status::skipped, reason},
                {"memory_peaks", Status::skipped, reason}};
    try {
        fill(trial, root, host_controllers);
    } catch (const std::runtime_error &error) {
        trial.delegation = {"delegation", Status::failure, error.what(),
                            geteuid() == 0 ? "Give a writable, delegated cgroup with --root."
                                           : "Run the doctor as root, as a scheduler would run."};
    }
    return trial;
}

} // namespace cli::doctor
