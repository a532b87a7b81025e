#include "v2/v2.hpp"

#include "model/controllers.hpp"
#include "model/names.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <fcntl.h>
#include <unistd.h>

namespace cgp::v2 {
namespace {

Error enabling_error(const Dir &dir, uint32_t controller, int number) {
    const Error error = os_error(
        number, fmt::format("cannot enable the {} controller", controller_name(controller)),
        join(dir.path(), "cgroup.subtree_control"));
    if (number == EINVAL && controller == CGP_CONTROLLER_CPU)
        return error.explained(CGP_E_UNSUPPORTED,
                               "real-time tasks run outside the root cgroup: move them there, or "
                               "stop them (ps -eLo pid,class,comm shows them as FF or RR)");
    if (number == ENOENT && dir.alive())
        return error.explained(CGP_E_NOT_DELEGATED,
                               "enable it in the cgroup above, or delegate it");
    if (number == EBUSY)
        return error.explained(CGP_E_BUSY, "the cgroup holds processes: move them to a child");
    return Error(error);
}

void sample_pressure(Source &source, const char *file, uint32_t some_key, Sample &sample) {
    for (const auto line : split(source.read(file), "\n"))
        sample.set(line.starts_with("some") ? some_key : some_key + 1,
                   parse_number(assignment(line, "total").value_or("")));
}

void sample_core(Source &source, uint32_t what, Sample &sample) {
    if ((what & CGP_SAMPLE_CPU) != 0) {
        // In the order of the keys. On a hybrid host v1 may have given some already.
        const auto values =
            fields<6>(source.read("cpu.stat"), {"usage_usec", "user_usec", "system_usec",
                                                "nr_periods", "nr_throttled", "throttled_usec"});
        for (uint32_t i = 0; i < values.size(); ++i)
            if (!sample.get(CGP_STAT_CPU_USAGE_USEC + i))
                sample.set(CGP_STAT_CPU_USAGE_USEC + i, values.at(i));
    }
    if ((what & CGP_SAMPLE_PRESSURE) != 0 && source.may_use(CGP_FEATURE_PRESSURE)) {
        sample_pressure(source, "cpu.pressure", CGP_STAT_CPU_PRESSURE_SOME_USEC, sample);
        sample_pressure(source, "memory.pressure", CGP_STAT_MEMORY_PRESSURE_SOME_USEC, sample);
        sample_pressure(source, "io.pressure", CGP_STAT_IO_PRESSURE_SOME_USEC, sample);
    }
    if ((what & CGP_SAMPLE_GROUPS) != 0)
        sample.set(CGP_STAT_DYING_GROUPS,
                   field(source.read("cgroup.stat"), "nr_dying_descendants"));
}

} // namespace

const Backend core{nullptr, nullptr, sample_core};

uint32_t available_controllers(const Dir &dir) {
    return parse_controllers(dir.read("cgroup.controllers"));
}

uint32_t enabled_controllers(const Dir &dir) {
    return parse_controllers(dir.read("cgroup.subtree_control"));
}

bool is_top(const Dir &dir) {
    return !dir.has("cgroup.events");
}

uint32_t enable_controllers(const Dir &dir, uint32_t controllers, uint32_t required) {
    if (controllers == 0 ||
        dir.try_write("cgroup.subtree_control", controller_list(controllers, "+")) == 0)
        return controllers;
    // The kernel takes all or none, and does not say which one it minded.
    for (const uint32_t controller : each_bit(controllers)) {
        const int failure =
            dir.try_write("cgroup.subtree_control", controller_list(controller, "+"));
        const bool lacking = failure == EINVAL || failure == ENOENT || failure == EACCES;
        if (failure != 0 && ((required & controller) != 0 || !lacking))
            throw enabling_error(dir, controller, failure);
        if (failure != 0)
            controllers &= ~controller;
    }
    return controllers;
}

void delegate(const Dir &dir, uint32_t uid, uint32_t gid) {
    // These bound the work of cleaning up after the user.
    dir.write("cgroup.max.depth", "32");
    dir.write("cgroup.max.descendants", "1024");
    for (const char *file : {"cgroup.procs", "cgroup.threads", "cgroup.subtree_control", "."})
        if (::fchownat(dir.fd(), file, uid, gid, AT_SYMLINK_NOFOLLOW) != 0)
            throw os_error(errno, "cannot hand a cgroup to a user", dir.path());
}

} // namespace cgp::v2
