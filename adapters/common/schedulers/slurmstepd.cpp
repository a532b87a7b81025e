#include "common/schedulers/slurmstepd.hpp"

#include "common/proc.hpp"
#include "common/text.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>

#include <cerrno>

namespace adapter {
namespace {

// Requests and answers are integers in the host's byte order.
constexpr int32_t ask_state = 5;
constexpr int32_t ask_owner = 20;
constexpr int32_t ask_adoption = 22;
constexpr int32_t state_running = 2; // the lower ones precede it, and the higher ones follow
// A client begins with its protocol version, which slurmstepd only checks for being too old.
constexpr int32_t any_version = 0xff00;
constexpr timeval patience{.tv_sec = 20};

// SlurmdSpoolDir/NODE_JOB.STEP. Going by the process's descriptors needs no slurm.conf.
std::string socket_path(int32_t pid, const StepName &step) {
    const auto inodes = process_sockets(pid);
    for (const std::string &line : split(process_file(pid, "net/unix"), "\n")) {
        const auto fields = split(line, " ");
        if (fields.size() != 8 || !inodes.contains(fields[6]) || !fields[7].starts_with('/'))
            continue;
        if (fields[7].find("_" + step.job_id + ".", fields[7].rfind('/')) != std::string::npos)
            return fields[7];
    }
    throw cgp::Error(CGP_E_GONE,
                     fmt::format("the slurmstepd of {}.{} does not listen: the step is starting or "
                                 "ending",
                                 step.job_id, step.step));
}

} // namespace

std::optional<StepName> step_in_stepd_title(std::string_view title) {
    constexpr std::string_view prefix = "slurmstepd: [";
    if (!title.starts_with(prefix))
        return std::nullopt;
    title.remove_prefix(prefix.size());
    const std::string_view job = cgp::take_until(title, '.');
    if (!cgp::whole_number(job))
        return std::nullopt;
    return StepName{std::string(job), std::string(title.substr(0, title.find_first_of(" ]")))};
}

std::optional<StepName> stepd_step(int32_t pid) {
    // The command line is read last: that read waits for a process that is short of memory.
    if (process_name(pid) != "slurmstepd" || process_user(pid) != 0U)
        return std::nullopt;
    return step_in_stepd_title(process_file(pid, "cmdline"));
}

StepdSocket::StepdSocket(int32_t pid, const StepName &step)
    : path_(socket_path(pid, step)), socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_un address{.sun_family = AF_UNIX};
    path_.copy(address.sun_path, sizeof address.sun_path - 1);
    ucred peer{};
    socklen_t size = sizeof peer;
    const int fd = socket_.get();
    if (!socket_ || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) != 0 ||
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) != 0 ||
        connect(fd, reinterpret_cast<const sockaddr *>(&address), sizeof address) != 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        throw cgp::file_error(errno, "connect to slurmstepd at", path_);
    if (peer.pid != pid || peer.uid != 0)
        throw cgp::Error(CGP_E_INVALID,
                         fmt::format("{} is not the socket of slurmstepd {}", path_, pid));
    if (exchange({any_version}) < 0)
        throw cgp::Error(
            CGP_E_UNSUPPORTED,
            fmt::format("slurmstepd at {} refuses the connection; see its log", path_));
}

uint32_t StepdSocket::owner() {
    return static_cast<uint32_t>(exchange({ask_owner}));
}

JobState StepdSocket::state() {
    const int32_t state = exchange({ask_state});
    if (state == state_running)
        return JobState::running;
    return state < state_running ? JobState::starting : JobState::ending;
}

void StepdSocket::adopt(int32_t pid) {
    if (exchange({ask_adoption, pid}) != 0)
        throw cgp::Error(
            CGP_E_SYSTEM,
            fmt::format("slurmstepd at {} did not adopt the login; see its log", path_));
}

int32_t StepdSocket::exchange(const std::vector<int32_t> &request) {
    if (send(socket_.get(), request.data(), request.size() * sizeof(int32_t), MSG_NOSIGNAL) < 0)
        throw cgp::file_error(errno, "write to slurmstepd at", path_);
    int32_t answer = 0;
    ssize_t count = 0;
    do
        count = recv(socket_.get(), &answer, sizeof answer, MSG_WAITALL);
    while (count < 0 && errno == EINTR);
    if (count != sizeof answer)
        throw cgp::Error(count < 0 && errno == EAGAIN ? CGP_E_TIMED_OUT : CGP_E_GONE,
                         fmt::format("slurmstepd at {} does not answer", path_));
    return answer;
}

} // namespace adapter
