// One context's use of the node's memory probe, which it loads if nobody has, and unloads if it is
// the last user. Groups are known by the inode of their directory in the memory hierarchy.
#pragma once

#include "base/deadline.hpp"
#include "hierarchy/dir.hpp"
#include "model/memory.hpp"

#include <mutex>

namespace cgp {

class Probe {
public:
    // A read-only context does not keep it loaded, and never loads or unloads it. An unload asks
    // `may_leave_process` whether another process may do the kernel's wait.
    Probe(bool only_reads, bool (*may_leave_process)())
        : only_reads_(only_reads), may_leave_process_(may_leave_process) {}
    ~Probe();
    Probe(const Probe &) = delete;
    Probe &operator=(const Probe &) = delete;

    // These three load it if need be, and throw the reason if that cannot be done.
    void require(Deadline deadline);
    // Starts to follow a group that holds no page yet. `exists` says whether it is still there.
    void follow(const Dir &group, const std::function<bool()> &exists, Deadline deadline);
    // Keeps the probe loaded until `root` is removed.
    void keep_for(const Dir &root, Deadline deadline);

    // Nothing unless the group has been followed from its start.
    std::optional<Probed> read(uint64_t inode);

private:
    bool open();
    void open_or_load(Deadline deadline);

    bool only_reads_;
    bool (*may_leave_process_)();
    std::mutex mutex_;
    Fd directory_; // a user holds a shared lock on it
    Fd groups_;
    size_t value_size_ = 0; // a later release may have loaded it
    bool kept_ = false;
    std::optional<Error> refusal_; // so that not every group pays for another attempt
};

} // namespace cgp
