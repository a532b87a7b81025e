// What some tests add to the guest, each until the end of its scope.
#pragma once

#include "rig/process.hpp"

#include <cstdint>
#include <string>

namespace rig {

// The name of a file on a disk, whose pages are file cache. It is deleted at the end.
class ScratchFile {
public:
    ScratchFile();
    ~ScratchFile();
    ScratchFile(const ScratchFile &) = delete;
    ScratchFile &operator=(const ScratchFile &) = delete;
    const std::string &path() const { return path_; }

private:
    std::string path_;
};

class Swap {
public:
    Swap();
    ~Swap();
    Swap(const Swap &) = delete;
    Swap &operator=(const Swap &) = delete;

private:
    ScratchFile file_;
};

// A loop device of 16 MiB.
class Disk {
public:
    Disk();
    ~Disk();
    Disk(const Disk &) = delete;
    Disk &operator=(const Disk &) = delete;
    const std::string &path() const { return path_; }
    // As the I/O limits take it.
    uint64_t qualifier() const;

private:
    ScratchFile file_;
    std::string path_;
};

// A file system that is frozen, so that a process which writes to it cannot even be killed.
class Tarpit {
public:
    Tarpit();
    ~Tarpit();
    Tarpit(const Tarpit &) = delete;
    Tarpit &operator=(const Tarpit &) = delete;
    // The actions with which the load program gets stuck.
    std::string actions() const { return "touch " + directory_.path() + "/file"; }
    static void await_stuck(const Process &process);
    void release() const;

private:
    Disk disk_;
    ScratchFile directory_;
    int descriptor_ = -1;
};

// One of the guest's accounts.
constexpr uint32_t ordinary_user = 1000;

// These two are for a child process.
void become_user(uint32_t uid);
void unshare_mounts();

} // namespace rig
