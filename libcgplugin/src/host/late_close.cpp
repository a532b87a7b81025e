#include "host/late_close.hpp"

#include "base/fork.hpp"
#include "host/child.hpp"
#include "host/process.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

namespace cgp {
namespace {

// The first of the descriptors is the channel.
[[noreturn]] void hold_until_told(std::vector<int> &held) {
    // It must hold nothing else of the host's, least of all a lock or the end of a pipe.
    const int count = static_cast<int>(held.size());
    for (int &fd : held)
        fd = ::fcntl(fd, F_DUPFD, count);
    for (int place = 0; place < count; ++place)
        ::dup2(held[place], place);
    close_descriptors_from(count);
    char nothing = 0;
    ::_exit(::read(0, &nothing, 1) == 0 ? 0 : 1);
}

} // namespace

void close_without_waiting(std::vector<Fd> files) {
    // The first process of a container may never reap an orphan.
    if (files.empty() || nested_pid_namespace())
        return;
    const auto [ours, theirs] = child_channel();
    std::vector<int> held{theirs.get()};
    for (const Fd &file : files)
        held.push_back(file.get());
    fork_orphan([&held] { hold_until_told(held); });
    files.clear();
    // Closing would not do while another thread's child has a copy.
    ::shutdown(ours.get(), SHUT_WR);
}

} // namespace cgp
