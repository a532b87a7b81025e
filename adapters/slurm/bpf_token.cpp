#include "slurm/bpf_token.hpp"

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"

#include <cstdint>
#include <fcntl.h>
#include <linux/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace adapter::slurm {
namespace {

constexpr const char *subject = "a BPF file system (tokens need Linux 6.9)";
constexpr int bpf_token_create = 36; // older headers lack it

int checked(long result, const char *action) {
    if (result < 0)
        throw cgp::file_error(errno, action, subject);
    return static_cast<int>(result);
}

} // namespace

int open_bpf_filesystem() {
    return checked(::syscall(SYS_fsopen, "bpf", FSOPEN_CLOEXEC), "open");
}

void configure_bpf_filesystem(int filesystem) {
    // No more than a device filter needs.
    for (const auto &[key, value] : {std::pair{"delegate_cmds", "prog_load"},
                                     {"delegate_progs", "cgroup_device"},
                                     {"delegate_attachs", "any"}})
        checked(::syscall(SYS_fsconfig, filesystem, FSCONFIG_SET_STRING, key, value, 0),
                "delegate to");
    checked(::syscall(SYS_fsconfig, filesystem, FSCONFIG_CMD_CREATE, nullptr, nullptr, 0), "make");
}

int create_bpf_token(int filesystem) {
    const cgp::Fd mount(checked(::syscall(SYS_fsmount, filesystem, FSMOUNT_CLOEXEC, 0), "mount"));
    const cgp::Fd top(checked(::openat(mount.get(), ".", O_RDONLY | O_CLOEXEC), "open"));
    struct {
        uint32_t flags;
        int32_t filesystem;
    } request{0, top.get()};
    return checked(::syscall(SYS_bpf, bpf_token_create, &request, sizeof request),
                   "make a token from");
}

} // namespace adapter::slurm
