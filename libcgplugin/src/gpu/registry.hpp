// The directory in which the library asks for a group to be accounted, and the sampler answers.
// Each user has one, and one sampler. Its files are listed in doc/gpus.md.
#pragma once

#include "base/fd.hpp"
#include "base/lock.hpp"
#include "gpu/usage.hpp"
#include "model/mounts.hpp"

#include <map>
#include <sys/types.h>

namespace cgp::gpu {

struct Request {
    std::string directory; // of the group's cgroup
    uint64_t inode = 0;
    Mount mount;      // only `v2` and `controllers` are kept
    std::string path; // as in /proc/PID/cgroup
    // Ids, and devices as DeviceRule spells them, each with when it was granted.
    std::map<std::string, uint64_t> granted;

    static Request parse(std::string_view text);
};

class Registry {
public:
    explicit Registry(uid_t user);

    const std::string &directory() const { return directory_; }
    bool exists() const;
    // Held to add a request, and to start or end the sampler.
    Lock &lock() { return lock_; }
    void create() const;
    // With all that is in it.
    void remove() const;

    static std::string key_of(const Mount &mount, uint64_t inode);
    std::vector<std::string> keys() const;
    // A damaged file reads as a missing one.
    std::optional<Request> request(const std::string &key) const;
    Usage usage(const std::string &key) const;
    void store(const std::string &key, const Request &request) const;
    void store(const std::string &key, const Usage &usage) const;
    void forget(const std::string &key) const;

    // One byte on a connection asks for fresh readings; the sampler closes it once they are stored.
    Fd listen() const;
    // Empty if no sampler runs. It never waits.
    Fd connect() const;

private:
    std::string file(const std::string &key, std::string_view suffix) const;

    std::string directory_;
    Lock lock_;
};

} // namespace cgp::gpu
