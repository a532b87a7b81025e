#include "host/private_tmp.hpp"

#include "base/fd.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <unistd.h>

namespace cgp {
namespace {

constexpr int namespaces = CLONE_NEWNS | CLONE_NEWIPC;
constexpr unsigned long mount_flags = MS_NOSUID | MS_NODEV;
constexpr long mqueue_magic = 0x19800202;

int write_to(const char *path, std::string_view text) {
    const Fd file(::open(path, O_WRONLY | O_CLOEXEC));
    return file ? write_once(file.get(), text) : errno;
}

bool mount_tmpfs(const char *path) {
    struct statfs before {};
    // A site's noexec must hold for the private directory too.
    return ::statfs(path, &before) == 0 &&
           ::mount("tmpfs", path, "tmpfs",
                   (before.f_flags & ST_NOEXEC) != 0 ? mount_flags | MS_NOEXEC : mount_flags,
                   "mode=1777") == 0;
}

// The inherited mount still shows the message queues of the old IPC namespace.
bool mount_mqueue() {
    struct statfs before {};
    if (::statfs("/dev/mqueue", &before) != 0)
        return errno == ENOENT;
    return before.f_type != mqueue_magic ||
           ::mount("mqueue", "/dev/mqueue", "mqueue", mount_flags | MS_NOEXEC, nullptr) == 0;
}

} // namespace

PrivateTmp::PrivateTmp()
    : uid_map_(fmt::format("{0} {0} 1", ::geteuid())),
      gid_map_(fmt::format("{0} {0} 1", ::getegid())) {}

// The user keeps their ids there, and loses the namespace's capabilities at exec.
int PrivateTmp::enter_user_namespace() const noexcept {
    if (::unshare(CLONE_NEWUSER | namespaces) != 0)
        return errno;
    if (const int failure = write_to("/proc/self/setgroups", "deny"))
        return failure;
    if (const int failure = write_to("/proc/self/gid_map", gid_map_))
        return failure;
    return write_to("/proc/self/uid_map", uid_map_);
}

int PrivateTmp::enter() const noexcept {
    if (::unshare(namespaces) != 0) {
        // Root would get back there the capabilities that were taken from it.
        if (errno != EPERM || ::geteuid() == 0)
            return errno;
        if (const int failure = enter_user_namespace())
            return failure;
    }
    // MS_SLAVE: the host's later mounts, such as autofs's, still arrive, and ours stay here.
    const bool mounted = ::mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) == 0 &&
                         mount_tmpfs("/tmp") && mount_tmpfs("/dev/shm") && mount_mqueue();
    return mounted ? 0 : errno;
}

} // namespace cgp
