#include "witness.hpp"

#include "base/files.hpp"
#include "system.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

namespace cli {
namespace {

// ps shows the memory that held the arguments.
void set_title(std::string_view title) {
    const std::string arguments = cgp::read_input("/proc/self/cmdline", size_t{16} << 20U);
    if (arguments.empty())
        return;
    std::memset(program_invocation_name, 0, arguments.size());
    title.copy(program_invocation_name, arguments.size() - 1);
}

// A request is the pid of a child to follow, or 0 for the signals. Their list ends with signal 0.
void serve(int socket, int signal_descriptor, pid_t parent) {
    for (pid_t child = 0;;) {
        pollfd requests{socket, POLLIN, 0};
        // Only its parent, which is stopped, would be told when the child continues.
        if (poll(&requests, 1, child != 0 ? 100 : -1) <= 0) {
            if (child != 0 && !is_stopped(child))
                kill(parent, SIGCONT);
            continue;
        }
        if (recv(socket, &child, sizeof child, 0) != sizeof child)
            return;
        for (bool more = child == 0; more;) {
            signalfd_siginfo info{};
            more = read(signal_descriptor, &info, sizeof info) == sizeof info;
            send(socket, &info, sizeof info, MSG_NOSIGNAL);
        }
    }
}

} // namespace

Witness::Witness(ProcessGroup process_group, int signal_descriptor,
                 const std::function<void()> &if_orphaned) {
    int ends[2] = {-1, -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    socket_ = cgp::Fd(ends[0]);
    const cgp::Fd theirs(ends[1]);
    const pid_t parent = getpid();
    pid_ = fork();
    if (pid_ > 0 && process_group == ProcessGroup::own)
        setpgid(pid_, pid_);
    if (pid_ != 0)
        return;
    try {
        socket_ = cgp::Fd();
        if (!if_orphaned)
            prctl(PR_SET_PDEATHSIG, SIGKILL);
        set_title("cgplugin: signal witness");
        serve(theirs.get(), signal_descriptor, parent);
        // A caller that ends in good order kills us before it closes the socket.
        if (if_orphaned)
            if_orphaned();
    } catch (...) {
        // Unwinding would destroy the parent's group.
        _exit(1);
    }
    _exit(0);
}

void Witness::end() {
    if (pid_ > 0 && kill(pid_, SIGKILL) == 0)
        waitpid(pid_, nullptr, 0);
    pid_ = -1;
}

bool Witness::request(pid_t child) {
    return pid_ > 0 && send(socket_.get(), &child, sizeof child, MSG_NOSIGNAL) == sizeof child;
}

std::vector<signalfd_siginfo> Witness::take() {
    std::vector<signalfd_siginfo> received;
    for (bool alive = request(0); alive;) {
        pollfd answer{socket_.get(), POLLIN, 0};
        if (poll(&answer, 1, 20) <= 0) {
            // SIGSTOP may have gone to the whole process group, and SIGCONT to the caller alone.
            siginfo_t stop{};
            if (waitid(P_PID, static_cast<id_t>(pid_), &stop, WSTOPPED | WNOHANG) == 0 &&
                stop.si_pid != 0)
                kill(pid_, SIGCONT);
            continue;
        }
        signalfd_siginfo info{};
        alive = recv(socket_.get(), &info, sizeof info, 0) == sizeof info;
        if (alive && info.ssi_signo == 0)
            return received;
        if (alive && static_cast<pid_t>(info.ssi_pid) != getpid())
            received.push_back(info);
    }
    end();
    return received;
}

} // namespace cli
