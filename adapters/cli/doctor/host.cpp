// Checks of the kernel and of what runs on it.
#include "base/files.hpp"
#include "doctor/finding.hpp"
#include "reading.hpp"
#include "system.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <thread>

namespace cli::doctor {
namespace {

std::vector<std::string> real_time_processes() {
    std::vector<std::string> found;
    for (const int32_t pid : ids_in("/proc")) {
        for (const int32_t thread : ids_in(fmt::format("/proc/{}/task", pid))) {
            const int policy = sched_getscheduler(thread) & ~SCHED_RESET_ON_FORK;
            if (policy != SCHED_FIFO && policy != SCHED_RR)
                continue;
            if (const auto cgroups = process_cgroups(pid); !cgroups.empty() && cgroups[0] != "/")
                found.push_back(fmt::format("{} ({})", process_name(pid), pid));
            break;
        }
    }
    return found;
}

uint64_t count_cgroups(const CgroupTree &tree, const std::string &path) {
    uint64_t count = 1;
    for (const std::string &name : tree.children(path))
        count += count_cgroups(tree, cgp::join(path, name));
    return count;
}

// v1 has no such counter, but /proc/cgroups still counts what has no directory any more.
std::optional<uint64_t> dying_on_v1() {
    const uint64_t living =
        count_cgroups(CgroupTree("/", CGP_CONTEXT_READ_ONLY, CGP_CONTROLLER_MEMORY), "/");
    for (const std::string &line : split(cgp::read_input("/proc/cgroups", 1U << 16U), "\n"))
        if (const auto fields = split(line, "\t"); fields.size() > 2 && fields[0] == "memory")
            return cgp::minus(whole_number(fields[2]).value_or(0), living);
    return std::nullopt;
}

// Jobs that nobody supervises any more, as far as that shows without asking a scheduler.
std::vector<std::string> suspects(const Tree &tree) {
    std::vector<std::string> found;
    for (const Job &job : tree.jobs())
        if (const char *reason = scheduler_of(job).orphan_symptom(tree, job))
            found.push_back(fmt::format("{} ({})", job.name(), reason));
    return found;
}

} // namespace

std::string controller_names(uint32_t controllers) {
    std::vector<std::string> names;
    for (uint32_t bit = 1; bit < CGP_CONTROLLER_UNIFIED; bit <<= 1U)
        if ((controllers & bit) != 0)
            names.emplace_back(cgp_controller_name(bit));
    return join(names, ", ");
}

Finding check_hierarchy(const Tree &host) {
    const uint32_t hierarchy = cgp_context_hierarchy(host.context());
    return {"hierarchy", Status::ok,
            hierarchy == CGP_HIERARCHY_V2   ? "cgroup v2"
            : hierarchy == CGP_HIERARCHY_V1 ? "cgroup v1"
                                            : "hybrid: cgroup v1 beside v2"};
}

Finding check_controllers(const Tree &host) {
    const uint32_t present = cgp_context_controllers(host.context());
    const uint32_t missing = (essential_controllers | useful_controllers) & ~present;
    if (missing == 0)
        return {"controllers", Status::ok, controller_names(present)};
    return {"controllers",
            (missing & essential_controllers) != 0 ? Status::failure : Status::warning,
            "missing: " + controller_names(missing),
            "Take them out of cgroup_disable= on the kernel's command line; on v1, mount them."};
}

Finding check_memlock(const Trial &trial) {
    constexpr rlim_t ordinary = rlim_t{64} << 20U;
    rlimit limit{};
    for (const Scheduler *scheduler : schedulers())
        for (const int32_t pid : scheduler->daemons())
            if (prlimit(pid, RLIMIT_MEMLOCK, nullptr, &limit) == 0 && limit.rlim_max <= ordinary)
                return {"memlock", Status::warning,
                        fmt::format("{} can lock only {}, and its jobs no more: too little for "
                                    "RDMA",
                                    process_name(pid), size_text(limit.rlim_max)),
                        "Set LimitMEMLOCK=infinity in its systemd unit, and restart it."};

    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (limit.rlim_cur == RLIM_INFINITY)
        return {"memlock", Status::ok, "unlimited"};
    const std::string size = size_text(limit.rlim_cur);
    if (trial.devices.status == Status::failure)
        return {"memlock", Status::warning,
                size + ", against which kernels before 5.11 count a device filter",
                "Try again after 'ulimit -l unlimited'; for a daemon, set LimitMEMLOCK=infinity."};
    return {"memlock", Status::ok,
            size + (trial.devices.status == Status::ok ? ", and the device trial passed" : "")};
}

Finding judge_real_time(const RealTime &facts) {
    if (facts.tasks.empty())
        return {"real_time", Status::ok, "no real-time task outside the root cgroup"};
    if (!facts.cpu_on_v2 || facts.cpu_granted || facts.cpu_enabled_at_top)
        return {"real_time", Status::ok,
                "the cpu controller is not blocked by " + join_some(facts.tasks)};
    return {"real_time", Status::warning,
            "the cpu controller is off, and a kernel with CONFIG_RT_GROUP_SCHED will not enable it "
            "beside the real-time tasks of " +
                join_some(facts.tasks),
            "Stop them or run 'chrt --all-tasks --other --pid 0 PID', then enable cpu before they "
            "return."};
}

Finding check_real_time(const Tree &host, const Trial &trial) {
    RealTime facts{real_time_processes()};
    facts.cpu_on_v2 = (cgp_context_v2_controllers(host.context()) & CGP_CONTROLLER_CPU) != 0;
    facts.cpu_granted = (trial.controllers & CGP_CONTROLLER_CPU) != 0;
    if (facts.cpu_on_v2) {
        const auto enabled = split(text(cgp_group_read, host.open("/").get(), CGP_CONTROLLER_CPU,
                                        "cgroup.subtree_control"),
                                   " \n");
        facts.cpu_enabled_at_top = std::ranges::count(enabled, "cpu") > 0;
    }
    return judge_real_time(facts);
}

Finding judge_dying(uint64_t count) {
    const std::string summary =
        counted(count, "removed cgroup is", "removed cgroups are") + " still held by the kernel";
    if (count < 1000)
        return {"dying_cgroups", Status::ok, summary};
    return {"dying_cgroups", Status::warning, summary + ", which costs memory and slows accounting",
            "File cache pins them. Delete what old jobs left in /dev/shm, and between jobs run "
            "'echo 3 > /proc/sys/vm/drop_caches'."};
}

Finding check_dying(const Tree &host) {
    const uint32_t on_v1 =
        cgp_context_controllers(host.context()) & ~cgp_context_v2_controllers(host.context());
    const auto count =
        (on_v1 & CGP_CONTROLLER_MEMORY) != 0
            ? dying_on_v1()
            : statistic(adapter::sample(host.open("/").get(), CGP_SAMPLE_GROUPS).get(),
                        CGP_STAT_DYING_GROUPS);
    if (!count)
        return {"dying_cgroups", Status::skipped, "this kernel does not count them"};
    return judge_dying(*count);
}

Finding check_shared_memory(const Tree &host) {
    // Services that have ended leave some in /run.
    constexpr uint64_t usual = uint64_t{64} << 20U;
    const auto left = left_shared_memory(host);
    if (!left)
        return {"shared_memory", Status::skipped, "there is no memory controller"};
    const std::string summary = size_text(*left) + " is left by groups that have ended";
    if (*left < usual)
        return {"shared_memory", Status::ok, summary};
    return {"shared_memory", Status::warning, summary + ", and cannot be reclaimed for jobs",
            "Find it with 'df -t tmpfs' and 'ipcs -m', and have its owners delete it. A private "
            "/dev/shm for each job prevents this."};
}

Finding check_orphans(const Tree &tree) {
    // Under hidepid a user sees no slurmstepd, and every job would look abandoned.
    if (geteuid() != 0 && process_name(1).empty())
        return {"orphans", Status::skipped, "only root sees every process here"};
    std::vector<std::string> orphans = suspects(tree);
    if (!orphans.empty()) {
        // A job that is starting or ending looks the same for a moment.
        std::this_thread::sleep_for(std::chrono::seconds(2));
        const std::vector<std::string> later = suspects(tree);
        std::erase_if(orphans,
                      [&](const auto &one) { return std::ranges::count(later, one) == 0; });
    }
    if (orphans.empty())
        return {"orphans", Status::ok, "none"};
    return {"orphans", Status::warning, join_some(orphans),
            "If the scheduler no longer lists them, remove each with 'cgplugin destroy JOB'."};
}

} // namespace cli::doctor
