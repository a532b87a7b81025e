// A helper process of `run`. The kernel does not say whether a signal was sent to one process or
// to its whole process group, but a second process in that group can tell.
#pragma once

#include "base/fd.hpp"

#include <sys/signalfd.h>

#include <functional>
#include <vector>

namespace cli {

class Witness {
public:
    enum class ProcessGroup { shared, own };

    // The caller must have blocked its signals. A witness that cannot be started sees nothing.
    // If the caller is killed, the witness runs `if_orphaned` before it ends.
    Witness(ProcessGroup process_group, int signal_descriptor,
            const std::function<void()> &if_orphaned = nullptr);
    ~Witness() { end(); }
    Witness(const Witness &) = delete;
    Witness &operator=(const Witness &) = delete;

    pid_t pid() const { return pid_; }
    // The signals that it has received since the last call.
    std::vector<signalfd_siginfo> take();
    // Until the next take(), it sends the caller SIGCONT whenever `child` is not stopped.
    void continue_caller_with(pid_t child) { request(child); }

private:
    bool request(pid_t child);
    void end();

    cgp::Fd socket_;
    pid_t pid_ = -1;
};

} // namespace cli
