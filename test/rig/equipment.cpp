#include "rig/equipment.hpp"

#include "rig/system.hpp"

#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/swap.h>
#include <sys/sysmacros.h>
#include <unistd.h>
// Before glibc 2.36, it must follow sys/mount.h.
#include <linux/fs.h>

#include <cstdio>

namespace rig {

ScratchFile::ScratchFile() {
    require_guest();
    static int count = 0;
    path_ = "/scratch/cgp-" + std::to_string(getpid()) + "-" + std::to_string(++count);
}

ScratchFile::~ScratchFile() {
    remove(path_.c_str());
}

Swap::Swap() {
    shell("umask 077; fallocate -l 128M " + file_.path() + " && mkswap " + file_.path());
    expect_system(swapon(file_.path().c_str(), 0) == 0, "swapon");
}

Swap::~Swap() {
    swapoff(file_.path().c_str());
}

Disk::Disk()
    : path_(shell("modprobe loop && truncate -s 16M " + file_.path() + " && losetup -f --show " +
                  file_.path())) {}

Disk::~Disk() {
    const Finally detach([&] { shell("losetup -d " + path_); });
}

uint64_t Disk::qualifier() const {
    struct stat status {};
    expect_system(stat(path_.c_str(), &status) == 0, "stat " + path_);
    return uint64_t{major(status.st_rdev)} << 32U | minor(status.st_rdev);
}

Tarpit::Tarpit() {
    shell("mkfs.ext4 -q -O ^has_journal " + disk_.path() + " && mkdir " + directory_.path() +
          " && mount " + disk_.path() + " " + directory_.path());
    descriptor_ = open(directory_.path().c_str(), O_RDONLY | O_CLOEXEC);
    expect_system(ioctl(descriptor_, FIFREEZE, 0) == 0, "freeze " + directory_.path());
}

Tarpit::~Tarpit() {
    release();
    close(descriptor_);
    umount2(directory_.path().c_str(), MNT_DETACH);
}

void Tarpit::await_stuck(const Process &process) {
    const std::string stack = "/proc/" + std::to_string(process.pid()) + "/stack";
    expect(eventually([&] { return contains(read_file(stack), "mnt_want_write"); }),
           "the process does not get stuck");
}

void Tarpit::release() const {
    ioctl(descriptor_, FITHAW, 0);
}

void become_user(uint32_t uid) {
    expect_system(setgroups(0, nullptr) == 0 && setgid(uid) == 0 && setuid(uid) == 0, "setuid");
    // A change of user hides a process's /proc from itself, until it executes a program.
    expect_system(prctl(PR_SET_DUMPABLE, 1) == 0, "prctl");
}

void unshare_mounts() {
    expect_system(unshare(CLONE_NEWNS) == 0, "unshare");
    expect_system(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0, "mount");
}

} // namespace rig
