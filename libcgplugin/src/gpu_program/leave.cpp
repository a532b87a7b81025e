#include "gpu_program/sampler.hpp"

#include "hierarchy/procs.hpp"
#include "host/inherited.hpp"
#include "host/process.hpp"
#include "host/system.hpp"
#include "systemd/systemd.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <sys/resource.h>
#include <unistd.h>

namespace cgp::gpu {
namespace {

// There it needs no cgroup of its own, which it could not remove as it ends.
void move_to_top(const Mount &mount) {
    const DirPtr top = Dir::open(mount.point);
    int failure = top ? try_move(0, *top) : 0;
    // In a container, the top of v2 takes no process. That of its init lasts as long.
    if (failure == EBUSY) {
        const std::string init = read_cgroups(1).value_or("");
        const std::string_view path = membership(init, mount).value_or(mount.root);
        if (const DirPtr dir =
                within(path, mount.root) ? Dir::open(mount.directory_of(path)) : nullptr)
            failure = try_move(0, *dir);
    }
    // No job is put into a hierarchy that is read-only.
    if (failure != 0 && failure != EROFS)
        throw os_error(failure, "cannot move the sampler of GPUs out of the caller's cgroup",
                       mount.point);
}

} // namespace

void leave_the_job() {
    for (const auto resource : {RLIMIT_CPU, RLIMIT_AS, RLIMIT_DATA, RLIMIT_FSIZE, RLIMIT_NOFILE}) {
        rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
        if (::setrlimit(resource, &limit) != 0 && ::getrlimit(resource, &limit) == 0) {
            limit.rlim_cur = limit.rlim_max;
            ::setrlimit(resource, &limit);
        }
    }
    if (::geteuid() == 0)
        for (const Mount &mount : one_per_hierarchy(cgroup_mounts()))
            move_to_top(mount);
    else
        systemd::ensure_unit({.unit = fmt::format("cgplugin-gpu-{}.scope", ::getpid())},
                             Deadline(timeout_or_default()));
    reset_cpu_affinity(::getpid());
}

} // namespace cgp::gpu
