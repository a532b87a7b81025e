#include "limit_flags.hpp"

#include "common/cgroup_tree.hpp"
#include "system.hpp"

#include <sys/stat.h>
#include <sys/sysmacros.h>

namespace cli {
namespace {

constexpr uint32_t memory = CGP_CONTROLLER_MEMORY;
constexpr uint32_t cpu = CGP_CONTROLLER_CPU;
constexpr uint32_t cpuset = CGP_CONTROLLER_CPUSET;
constexpr uint32_t io = CGP_CONTROLLER_IO;
constexpr uint64_t usual_period = 100'000;

constexpr LimitFlag flags[] = {
    {"--memory", CGP_LIMIT_MEMORY_MAX_BYTES, memory, "SIZE",
     "Kill at this much memory, as in 64M or 1.5G", CGP_UNLIMITED, "memory_limit_bytes"},
    {"--swap", CGP_LIMIT_SWAP_MAX_BYTES, memory, "SIZE",
     "Swap on top of --memory; a first --memory alone allows none", CGP_UNLIMITED,
     "swap_limit_bytes"},
    {"--memory-high", CGP_LIMIT_MEMORY_HIGH_BYTES, memory, "SIZE",
     "Slow down above this much memory (v2)"},
    {"--memory-low", CGP_LIMIT_MEMORY_LOW_BYTES, memory, "SIZE",
     "Protect this much memory from reclaim", 0},
    {"--swappiness", CGP_LIMIT_SWAPPINESS, memory, "N", "Readiness to swap, 0 to 200 (v1)"},
    {"--oom-kill-all", CGP_LIMIT_OOM_KILL_ALL, memory, "",
     "Out of memory, kill every process instead of one", 0},
    {"--cpus", CGP_LIMIT_CPUS, cpuset, "LIST", "CPUs to run on, as in 0-3,8"},
    {"--mems", CGP_LIMIT_MEMS, cpuset, "LIST", "NUMA nodes to take memory from"},
    {"--cpu-weight", CGP_LIMIT_CPU_WEIGHT, cpu, "N",
     "Share of busy CPUs, 1 to 10000; 100 is normal", 100},
    {"--cpu-quota", CGP_LIMIT_CPU_QUOTA_USEC, cpu, "USEC|N%",
     "CPU time per period, or a share of one CPU, as in 150%"},
    {"--cpu-period", CGP_LIMIT_CPU_PERIOD_USEC, cpu, "USEC",
     "The period of --cpu-quota; 100000 is normal", usual_period},
    {"--pids", CGP_LIMIT_PIDS_MAX, CGP_CONTROLLER_PIDS, "N",
     "Most processes and threads at one time", CGP_UNLIMITED, "threads_limit"},
    {"--hugetlb", CGP_LIMIT_HUGETLB_MAX_BYTES, CGP_CONTROLLER_HUGETLB, "PAGE=SIZE",
     "Memory in huge pages of one size, as in 2M=1G"},
    {"--io-weight", CGP_LIMIT_IO_WEIGHT, io, "N", "Share of busy disks, 1 to 10000; 100 is normal",
     100},
    {"--io-read-bps", CGP_LIMIT_IO_READ_BPS, io, "DISK=SIZE",
     "Bytes read per second, as in /dev/sda=100M or 8:0=100M"},
    {"--io-write-bps", CGP_LIMIT_IO_WRITE_BPS, io, "DISK=SIZE", "Bytes written per second"},
    {"--io-read-iops", CGP_LIMIT_IO_READ_IOPS, io, "DISK=N", "Reads per second"},
    {"--io-write-iops", CGP_LIMIT_IO_WRITE_IOPS, io, "DISK=N", "Writes per second"},
};

uint64_t disk_number(const std::string &disk) {
    if (const size_t colon = disk.find(':'); colon != std::string::npos) {
        const auto major_number = whole_number(disk.substr(0, colon));
        const auto minor_number = whole_number(disk.substr(colon + 1));
        if (major_number && minor_number && (*major_number | *minor_number) <= UINT32_MAX)
            return *major_number << 32U | *minor_number;
    }
    struct stat status {};
    if (stat(disk.c_str(), &status) != 0 || !S_ISBLK(status.st_mode))
        fail(fmt::format("'{}' is no disk: give a block device, or MAJOR:MINOR", disk));
    return uint64_t{major(status.st_rdev)} << 32U | minor(status.st_rdev);
}

void set_qualified(cgp_limits *limits, const LimitFlag &flag, const std::string &text) {
    const size_t sign = text.rfind('=');
    if (sign == std::string::npos)
        fail(fmt::format("'{}' is not of the form {}", text, flag.form));
    const std::string subject = text.substr(0, sign);
    uint64_t qualifier = 0;
    if (flag.is_per_disk())
        qualifier = disk_number(subject);
    else
        call(cgp_size_parse, subject.c_str(), &qualifier);
    call(cgp_limits_set_text, limits, flag.key, qualifier, text.substr(sign + 1).c_str());
}

// A share means nothing without its period, so the period is written too.
void set_cpu_share(cgp_limits *limits, const std::string &text) {
    const auto percent = whole_number(text.substr(0, text.size() - 1));
    if (!percent || *percent > UINT32_MAX)
        fail(fmt::format("'{}' is not a whole percentage of one CPU, such as 150%", text));
    const uint64_t period = limit_of(limits, CGP_LIMIT_CPU_PERIOD_USEC).value_or(usual_period);
    call(cgp_limits_set, limits, CGP_LIMIT_CPU_PERIOD_USEC, 0, period);
    call(cgp_limits_set, limits, CGP_LIMIT_CPU_QUOTA_USEC, 0, period * *percent / 100);
}

bool limits_memory_or_swap(cgp_group *group) {
    const Limits own = read_limits(group, CGP_READ_OWN);
    return limit_of(own.get(), CGP_LIMIT_MEMORY_MAX_BYTES) ||
           limit_of(own.get(), CGP_LIMIT_SWAP_MAX_BYTES);
}

bool is_cpu_share(const LimitArguments::Value &value) {
    return value.flag->key == CGP_LIMIT_CPU_QUOTA_USEC && value.text.ends_with('%');
}

void set_value(cgp_limits *limits, const LimitArguments::Value &value) {
    try {
        if (value.flag->is_qualified())
            set_qualified(limits, *value.flag, value.text);
        else if (is_cpu_share(value))
            set_cpu_share(limits, value.text);
        else
            call(cgp_limits_set_text, limits, value.flag->key, 0, value.text.c_str());
    } catch (const std::runtime_error &error) {
        fail(fmt::format("{}: {}", value.flag->name, error.what()));
    }
}

Devices device_policy(const LimitArguments &arguments) {
    const auto &rules = arguments.device_rules;
    if (arguments.devices_default.empty()) {
        if (rules.empty())
            return nullptr;
        if (rules.front().allow)
            fail("--allow-device: every device is allowed already; add --devices-default deny to "
                 "allow only the named ones");
    }
    const auto action = [](bool allow) { return allow ? CGP_DEVICES_ALLOW : CGP_DEVICES_DENY; };
    auto devices = make<Devices>(cgp_devices_new, action(arguments.devices_default != "deny"));
    for (const auto &rule : rules) {
        try {
            call(cgp_devices_add, devices.get(), action(rule.allow), rule.text.c_str());
        } catch (const cgp::Error &error) {
            fail(fmt::format("--{}-device: {}", rule.allow ? "allow" : "deny", error.what()));
        }
    }
    return devices;
}

} // namespace

std::span<const LimitFlag> limit_flags() {
    return flags;
}

Confinement::Confinement(const LimitArguments &arguments)
    : limits_(make<Limits>(cgp_limits_new)), devices_(device_policy(arguments)),
      apply_flags_(arguments.best_effort ? CGP_APPLY_BEST_EFFORT : 0),
      masked_features_(arguments.no_probe ? CGP_FEATURE_MEMORY_PROBE : 0) {
    // A share goes last, when its period is known.
    for (const bool shares : {false, true})
        for (const auto &value : arguments.values)
            if (is_cpu_share(value) == shares) {
                set_value(limits_.get(), value);
                controllers_ |= value.flag->controller;
            }
    if (devices_)
        controllers_ |= CGP_CONTROLLER_DEVICES;
}

std::optional<uint64_t> Confinement::requested(uint32_t key) const {
    uint64_t value = 0;
    return cgp_limits_get(limits_.get(), key, 0, &value) == CGP_OK ? std::optional(value)
                                                                   : std::nullopt;
}

void Confinement::set(uint32_t key, uint64_t value) {
    call(cgp_limits_set, limits_.get(), key, 0, value);
}

void Confinement::add_controllers(cgp_context_options &options) const {
    options.controllers |= controllers_;
    options.masked_features |= masked_features_;
    // A device policy is never a matter of best effort.
    options.required_controllers |=
        apply_flags_ == 0 ? controllers_ : controllers_ & CGP_CONTROLLER_DEVICES;
}

void Confinement::forbid_swap_unless_granted(cgp_context *context) {
    if (!limit_of(limits_.get(), CGP_LIMIT_MEMORY_MAX_BYTES) || requested(CGP_LIMIT_SWAP_MAX_BYTES))
        return;
    if (has_feature(context, CGP_FEATURE_SWAP))
        set(CGP_LIMIT_SWAP_MAX_BYTES, 0);
    else if ((cgp_context_v2_controllers(context) & memory) == 0 &&
             !requested(CGP_LIMIT_SWAPPINESS))
        set(CGP_LIMIT_SWAPPINESS, 0);
    else if (apply_flags_ == 0 && host_has_swap())
        fail("--memory: this kernel does not account swap, so the job would swap instead of being "
             "killed; boot with swapaccount=1, or accept that with --best-effort");
}

void Confinement::rule_out_kill_all_on_v1(cgp_context *context) {
    if (requested(CGP_LIMIT_OOM_KILL_ALL) != 1U ||
        (cgp_context_v2_controllers(context) & memory) != 0)
        return;
    if (apply_flags_ == 0)
        fail("--oom-kill-all: cgroup v1 kills one process only, and nothing watches this group to "
             "kill the rest; start the job with 'cgplugin run', or do without it by --best-effort");
    set(CGP_LIMIT_OOM_KILL_ALL, 0);
}

Group Confinement::create(cgp_context *context, cgp_group *parent, const std::string &name) {
    forbid_swap_unless_granted(context);
    auto options = adapter::options<cgp_group_options>();
    options.apply_flags = apply_flags_;
    options.limits = limits_.get();
    options.devices = devices_.get();
    return make<Group>(cgp_group_create, parent, name.c_str(), &options);
}

void Confinement::apply(cgp_context *context, cgp_group *group, uint32_t extra_flags) {
    const auto memory_max = requested(CGP_LIMIT_MEMORY_MAX_BYTES);
    if (memory_max == CGP_UNLIMITED && !requested(CGP_LIMIT_SWAP_MAX_BYTES) &&
        has_feature(context, CGP_FEATURE_SWAP))
        set(CGP_LIMIT_SWAP_MAX_BYTES, CGP_UNLIMITED);
    if (memory_max && !limits_memory_or_swap(group))
        forbid_swap_unless_granted(context);

    const uint32_t all_flags = apply_flags_ | extra_flags;
    // A limit that will be refused must not leave a new policy behind.
    if (devices_ && (all_flags & CGP_APPLY_DRY_RUN) == 0) {
        call(cgp_group_limit, group, limits_.get(), all_flags | CGP_APPLY_DRY_RUN);
        call(cgp_group_set_devices, group, devices_.get());
    }
    call(cgp_group_limit, group, limits_.get(), all_flags);
}

} // namespace cli
