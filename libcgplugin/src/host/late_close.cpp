#include "host/late_close.hpp"

#include "base/fork.hpp"
#include "host/child.hpp"

#include <sys/socket.h>
#include <unistd.h>

namespace cgp {
namespace {

// The first of the descriptors is the channel.
[[noreturn]] void hold_until_told(std::vector<int> &held) {
    // It must hold nothing else of the host's, least of all a lock or the end of a pipe.
    if (!renumber_descriptors(held))
        ::_exit(1);
    close_descriptors_from(static_cast<int>(held.size()));
    char nothing = 0;
    ::_exit(::read(0, &nothing, 1) == 0 ? 0 : 1);
}

} // namespace

void close_without_waiting(std::vector<Fd> files) {
    if (files.empty())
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
