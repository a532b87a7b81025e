// The files that every v2 cgroup has, whatever its controllers.
#include "hierarchy/newer_file.hpp"
#include "hierarchy/pressure.hpp"
#include "hierarchy/v2/v2.hpp"
#include "host/child.hpp"

#include <cerrno>
#include <csignal>
#include <fcntl.h>
#include <poll.h>

namespace cgp::v2 {
namespace {

constexpr const char *events_file = "cgroup.events";
constexpr const char *kill_file = "cgroup.kill";
const NewerFile exclusive_cpus("cpuset.cpus.exclusive", "cpuset.cpus");

void sample_cpu_stat(std::string_view stat, Sample &sample) {
    const auto [usage, user, system, periods, throttled_periods, throttled] =
        fields<6>(stat, {"usage_usec", "user_usec", "system_usec", "nr_periods", "nr_throttled",
                         "throttled_usec"});
    // On a hybrid host, v1 may have given some already.
    const auto set = [&](uint32_t key, std::optional<uint64_t> value) {
        if (!sample.get(key))
            sample.set(key, value);
    };
    set(CGP_STAT_CPU_USAGE_USEC, usage);
    set(CGP_STAT_CPU_USER_USEC, user);
    set(CGP_STAT_CPU_SYSTEM_USEC, system);
    set(CGP_STAT_CPU_PERIODS, periods);
    set(CGP_STAT_CPU_THROTTLED_PERIODS, throttled_periods);
    set(CGP_STAT_CPU_THROTTLED_USEC, throttled);
}

class CoreFiles final : public Core {
public:
    uint32_t id() const override { return CGP_CONTROLLER_UNIFIED; }

    void sample(Source &source, Sample &sample) const override {
        if (sample.wants_kind(CGP_SAMPLE_CPU))
            sample_cpu_stat(source.read("cpu.stat"), sample);
        if (sample.wants_kind(CGP_SAMPLE_PRESSURE) && source.may_use(CGP_FEATURE_PRESSURE))
            sample_pressure(source, sample);
        if (sample.wants({CGP_STAT_DYING_GROUPS}))
            sample.set(CGP_STAT_DYING_GROUPS,
                       field(source.read("cgroup.stat"), "nr_dying_descendants"));
    }

    uint32_t features(const Dir &dir) const override {
        // With PSI turned off at boot, some kernels have its files but refuse to read them.
        return feature_if(dir.has(kill_file), CGP_FEATURE_KILL) |
               feature_if(read_pressure(dir, CGP_PRESSURE_CPU).has_value(), CGP_FEATURE_PRESSURE);
    }

    uint32_t kernel_features(uint32_t wanted) const override {
        uint32_t found = 0;
        if ((wanted & CGP_FEATURE_CLONE_INTO) != 0 && kernel_clones_into_cgroups())
            found |= CGP_FEATURE_CLONE_INTO;
        if ((wanted & CGP_FEATURE_BPF_REPLACE) != 0 && kernel_replaces_filters())
            found |= CGP_FEATURE_BPF_REPLACE;
        return found;
    }

    std::vector<int32_t> pids(const Dir &dir) const override { return processes_with_threads(dir); }

    std::optional<State> state(const Dir &dir) const override {
        const auto [populated, frozen] =
            fields<2>(dir.try_read(events_file).value_or(""), {"populated", "frozen"});
        return populated ? std::optional(State{populated == 1U, frozen == 1U}) : std::nullopt;
    }

    const char *state_file() const override { return events_file; }

    void await_empty(const Dir &dir, Deadline deadline) const override {
        await_event(dir, "populated", 0, deadline);
    }

    bool kill(const Dir &dir) const override {
        if (dir.try_write(kill_file, "1") != 0)
            return false;
        // cgroup.kill signals main threads only, so it misses a process whose main thread has
        // ended.
        bool any = false;
        dir.walk([&](const Dir &each, const std::string &) {
            for (const int32_t pid : pids(each))
                any = (pid > 0 && ::kill(pid, SIGKILL) == 0) || any;
        });
        // For what such a process has forked meanwhile.
        if (any)
            dir.try_write(kill_file, "1");
        return true;
    }

    // The "no internal process" rule: a cgroup whose children use controllers holds no process.
    DirPtr process_directory(DirPtr dir, const std::string &leaf) const override {
        if (trim(dir->read("cgroup.subtree_control")).empty() || subtree.is_top(*dir))
            return dir;
        return dir->ensure_child(leaf);
    }

    // cgroup.threads moves a thread only within a threaded subtree.
    const char *single_thread_file() const override { return "cgroup.procs"; }

    // No file came with that, in Linux 6.3. This one came later, to the same controller.
    bool applies_cpuset_at_birth(const Dir &dir) const override {
        return exclusive_cpus.exists(dir);
    }

    const char *other_limit(const Dir &dir) const override {
        if (has_narrower_cpuset(dir))
            return "a cpuset";
        // Their lines are "NAME max", or "DEVICE KEY=max ...".
        for (const char *file : {"misc.max", "rdma.max"}) {
            const std::string text = dir.try_read(file).value_or("");
            for (const auto word : split(text, " =\n"))
                if (parse_number(word))
                    return file;
        }
        return nullptr;
    }
};

const CoreFiles files;

} // namespace

const Core &core = files;

bool await_event(const Dir &dir, std::string_view key, uint64_t value, Deadline deadline) {
    const Fd events = dir.try_open(events_file, O_RDONLY);
    do {
        std::string text;
        const int failure = events ? read_record(events.get(), text) : errno;
        if (failure != 0 && !(means_gone(failure) && value == 0))
            throw os_error(failure, "cannot read cgroup.events", dir.path());
        if (failure != 0 || field(text, key) == value)
            return true;
    } while (deadline.wait(events.get(), POLLPRI));
    return false;
}

} // namespace cgp::v2
