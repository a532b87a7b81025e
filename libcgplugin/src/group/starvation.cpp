#include "group/starvation.hpp"

#include "base/clock.hpp"
#include "group/accounting.hpp"
#include "group/create.hpp"
#include "group/members.hpp"
#include "hierarchy/pressure.hpp"
#include "hierarchy/xattr.hpp"
#include "host/system.hpp"

#include <thread>

namespace cgp {
namespace {

constexpr double usec_per_second = 1e6;
// A program that only starts up may stall for most of a shorter life.
constexpr uint64_t least_life_usec = 3'000'000;
constexpr std::chrono::milliseconds observation{100};

std::optional<Pressure> pressure_of(const Group &group, uint32_t resource) {
    const Group::Cgroup *cgroup = group.cgroup(CGP_CONTROLLER_UNIFIED);
    if (cgroup == nullptr || !group.context().may_use(CGP_FEATURE_PRESSURE))
        return std::nullopt;
    return read_pressure(*group.dir(*cgroup), resource);
}

uint64_t highest_known_charge(const Memory &memory, const Dir &dir) {
    const auto peak = memory.charged_peak(dir);
    return peak ? *peak : memory.charged(dir);
}

// The group's own, else one below it, else the nearest above.
std::optional<Shortage::Limit> limit_hit(const Group &group, const Group::Cgroup &cgroup,
                                         bool running) {
    const Memory &memory = cgroup.version().memory;
    std::optional<Shortage::Limit> found;
    const auto look = [&](const Dir &dir, const std::string &path) {
        if (found || !(found = memory.limit_reached(dir)))
            return;
        found->group = path;
        found->charged =
            found->throttles && running ? memory.charged(dir) : highest_known_charge(memory, dir);
    };
    group.dir(cgroup)->walk_until([&](const Dir &dir, const std::string &path) {
        look(dir, join(group.path(cgroup), path));
        return found.has_value();
    });
    if (found)
        return found;
    group.each_ancestor(cgroup, look);
    if (found)
        found->enclosing = true;
    return found;
}

// Totals since the group was made.
struct Progress {
    uint64_t clock_usec = 0, user_usec = 0, system_usec = 0, refault_bytes = 0;

    static Progress of(Group &group, const Group::Cgroup &memory) {
        const Stats cpu = sample(group, CGP_SAMPLE_CPU, false);
        return {boot_clock_usec(), cpu.get(CGP_STAT_CPU_USER_USEC).value_or(0),
                cpu.get(CGP_STAT_CPU_SYSTEM_USEC).value_or(0),
                memory.version().memory.refaulted(*group.dir(memory))};
    }

    Period since(const Progress &start) const {
        const auto rate = [&](uint64_t Progress::*total) {
            return static_cast<double>(minus(this->*total, start.*total)) /
                   static_cast<double>(clock_usec - start.clock_usec);
        };
        return {.user_cpu = rate(&Progress::user_usec),
                .system_cpu = rate(&Progress::system_usec),
                .refault_bytes_per_second = rate(&Progress::refault_bytes) * usec_per_second};
    }
};

} // namespace

std::optional<Starvation> find_starvation(Group &group, const Stats &known) {
    const Group::Cgroup *cgroup = group.cgroup(CGP_CONTROLLER_MEMORY);
    if (cgroup == nullptr || known.get(CGP_STAT_MEMORY_PRESSURE_SOME_USEC) == 0U)
        return std::nullopt;
    const DirPtr dir = group.dir(*cgroup);
    const Memory &controller = cgroup->version().memory;
    const auto memory = pressure_of(group, CGP_PRESSURE_MEMORY);
    if (memory && memory->total_usec == 0)
        return std::nullopt;
    // Where nothing throttles and no stall is counted, only refaults can show it.
    const bool by_refaults = !controller.has_memory_high() && !memory;
    if (by_refaults && known.refault_bytes == 0U)
        return std::nullopt;
    const uint64_t started =
        read_xattr_numbers(*group.dir(group.main_cgroup()), started_xattr, 1)[0];
    if (started != 0 && boot_clock_usec() < started + least_life_usec)
        return std::nullopt;

    Shortage shortage{.charged_peak = highest_known_charge(controller, *dir),
                      .refault_bytes = controller.refaulted(*dir),
                      .page_bytes = page_sizes().base};
    if (by_refaults && !shortage.refaults_all())
        return std::nullopt;
    const bool running = populated(group);
    shortage.limit = limit_hit(group, *cgroup, running);
    // Where the kernel keeps no peak, the probe or earlier samples may know it.
    if (shortage.limit && !controller.charged_peak(*dir)) {
        shortage.charged_peak =
            sample(group, CGP_SAMPLE_MEMORY, false).get(CGP_STAT_MEMORY_PEAK_BYTES).value_or(0);
        if (!running && within(group.path(*cgroup), shortage.limit->group))
            shortage.limit->charged = std::max(shortage.limit->charged, shortage.charged_peak);
    }
    if (!memory && !shortage.thrashes() && !shortage.overshoots())
        return std::nullopt;

    const Pressure io = pressure_of(group, CGP_PRESSURE_IO).value_or(Pressure{});
    const Progress now = Progress::of(group, *cgroup);
    if (started != 0) {
        Period life = now.since({.clock_usec = started});
        life.ongoing = running;
        if (memory) {
            const auto length = static_cast<double>(now.clock_usec - started);
            life.memory_stall = static_cast<double>(memory->total_usec) / length;
            life.io_stall = static_cast<double>(io.total_usec) / length;
        }
        if (shortage.starves(life))
            return Starvation{shortage, life};
    }
    // Hours of good progress must not hide that it is stuck now.
    if (!running)
        return std::nullopt;
    Period recent;
    if (!memory || shortage.thrashes() || memory->recent > 0.25) {
        std::this_thread::sleep_for(observation);
        recent = Progress::of(group, *cgroup).since(now);
    }
    recent.ongoing = true;
    if (memory) {
        recent.memory_stall = memory->recent;
        recent.io_stall = io.recent;
    }
    return shortage.starves(recent) ? std::optional(Starvation{shortage, recent}) : std::nullopt;
}

} // namespace cgp
