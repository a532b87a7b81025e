#include "host/keeper.hpp"

#include "base/fork.hpp"
#include "host/child.hpp"
#include "model/error.hpp"

#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <sys/socket.h>
#include <unistd.h>

namespace cgp {
namespace {

[[noreturn]] void become_keeper(int channel, const char *program, const char *title) {
    ::setsid();
    // It must hold nothing of the host's while it waits, least of all a lock.
    ::dup2(channel, 0);
    close_descriptors_from(1);
    char released = 0;
    if (::read(0, &released, 1) == 1 && ::chdir("/") == 0) {
        ::close(0);
        reset_signals();
        ::execle(program, title, "infinity", nullptr, std::array<char *, 1>{}.data());
    }
    ::_exit(1);
}

} // namespace

std::string coreutils_program(const char *name) {
    for (const char *directory : {"/usr/bin", "/bin"})
        if (std::string path = fmt::format("{}/{}", directory, name);
            ::access(path.c_str(), X_OK) == 0)
            return path;
    throw Error(CGP_E_UNSUPPORTED, fmt::format("a lasting unit needs /bin/{}", name),
                "install coreutils");
}

Keeper::Keeper(std::string_view unit) {
    const std::string program = coreutils_program("sleep");
    // For ps. It ends in the path, since a multi-call coreutils goes by the last component.
    const std::string title = fmt::format("libcgplugin keeps {} active: {}", unit, program);
    auto [ours, theirs] = child_channel();
    const int channel = theirs.get();
    if (!fork_orphan([&] { become_keeper(channel, program.c_str(), title.c_str()); }, channel))
        throw os_error(errno, "cannot start a keeper");
    if (::recv(ours.get(), &pid_, sizeof pid_, MSG_DONTWAIT) != sizeof pid_ || pid_ <= 0)
        throw os_error(pid_ < 0 ? -pid_ : EAGAIN, "cannot start a keeper");
    channel_ = std::move(ours);
}

void Keeper::release() {
    if (::send(channel_.get(), "", 1, MSG_NOSIGNAL) != 1)
        throw os_error(errno, "the keeper ended early").explained(CGP_E_SYSTEM, "try again");
}

} // namespace cgp
