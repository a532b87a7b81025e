#include "mcfloat/drivers/process.hpp"

#include "common/files.hpp"
#include "common/text.hpp"

#include <fmt/core.h>

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <stdexcept>
#include <system_error>

namespace mcfloat {
namespace {

using adapter::Descriptor;
using Clock = std::chrono::steady_clock;
constexpr size_t max_answer = size_t{200} << 20U;
constexpr size_t max_complaint = 1000;

struct Pipe {
    Pipe() {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) != 0)
            adapter::fail_errno("make", "a pipe");
        reader = Descriptor(ends[0]);
        writer = Descriptor(ends[1]);
    }
    Descriptor reader, writer;
};

// Without the variables by which an administrator's shell filters or reshapes the answers.
std::vector<char *> environment() {
    static char locale[] = "LC_ALL=C";
    std::vector<char *> kept{locale};
    for (char **entry = environ; *entry; ++entry) {
        const std::string_view text = *entry;
        if (!text.starts_with("SQUEUE_") && !text.starts_with("SCONTROL_") &&
            !text.starts_with("SLURM_CLUSTERS=") && !text.starts_with("LC_ALL="))
            kept.push_back(*entry);
    }
    kept.push_back(nullptr);
    return kept;
}

class Child {
public:
    Child(Command command, const Pipe &out, const Pipe &err) {
        std::vector<char *> arguments;
        for (std::string &word : command)
            arguments.push_back(word.data());
        arguments.push_back(nullptr);
        const std::vector<char *> variables = environment();
        Pipe failure;
        const pid_t parent = getpid();
        pid_ = fork();
        if (pid_ < 0)
            adapter::fail_errno("start", command[0]);
        if (pid_ == 0) {
            // If we are killed the lock is free at once, so our command must not go on either.
            if (setpgid(0, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
                getppid() == parent && dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), 0) == 0 &&
                dup2(out.writer.get(), 1) == 1 && dup2(err.writer.get(), 2) == 2)
                execvpe(arguments[0], arguments.data(), variables.data());
            const int number = errno;
            _exit(write(failure.writer.get(), &number, sizeof number) < 0 ? 126 : 127);
        }
        failure.writer = Descriptor();
        if (read(failure.reader.get(), &exec_errno_, sizeof exec_errno_) <= 0)
            exec_errno_ = 0;
    }
    Child(const Child &) = delete;
    Child &operator=(const Child &) = delete;
    ~Child() {
        // No waiting: a process stuck on a dead file server would hold us, and the lock, with it.
        if (pid_ > 0)
            kill(-pid_, SIGKILL);
    }

    int exec_errno() const { return exec_errno_; }

    std::optional<int> wait_until(Clock::time_point deadline) {
        // Before Linux 5.3 there is no such descriptor, and poll merely sleeps.
        constexpr long pidfd_open_call = 434;
        const Descriptor process(static_cast<int>(syscall(pidfd_open_call, pid_, 0)));
        pollfd exit{.fd = process.get(), .events = POLLIN};
        for (int pause_ms = 1;; pause_ms = std::min(2 * pause_ms, 50)) {
            int status = 0;
            const pid_t ended = waitpid(pid_, &status, WNOHANG);
            if (ended < 0)
                adapter::fail_errno("wait for", "a command");
            if (ended > 0) {
                pid_ = 0;
                return status;
            }
            if (Clock::now() >= deadline)
                return std::nullopt;
            poll(&exit, 1, pause_ms);
        }
    }

private:
    pid_t pid_ = 0;
    int exec_errno_ = 0;
};

struct Output {
    std::string answer, complaint;
    bool complete = false;
};

Output collect(const Pipe &out, const Pipe &err, Clock::time_point deadline) {
    Output output;
    std::array<pollfd, 2> pipes{{{out.reader.get(), POLLIN, 0}, {err.reader.get(), POLLIN, 0}}};
    char block[65536];
    while (pipes[0].fd >= 0 || pipes[1].fd >= 0) {
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
        if (left.count() <= 0 || output.answer.size() > max_answer)
            return output;
        if (poll(pipes.data(), pipes.size(), static_cast<int>(left.count())) < 0)
            adapter::fail_errno("wait for", "a command");
        for (pollfd &pipe : pipes) {
            if (pipe.revents == 0)
                continue;
            const ssize_t count = read(pipe.fd, block, sizeof block);
            if (count < 0)
                adapter::fail_errno("read from", "a command");
            if (count == 0)
                pipe.fd = -1;
            else if (pipe.fd == out.reader.get())
                output.answer.append(block, static_cast<size_t>(count));
            else if (output.complaint.size() < max_complaint)
                output.complaint.append(block, static_cast<size_t>(count));
        }
    }
    output.complete = true;
    return output;
}

} // namespace

std::string describe(const Command &command) {
    std::string text;
    for (const std::string &word : command)
        text += (text.empty() ? "" : " ") + word;
    return "`" + adapter::printable(text, 300) + "`";
}

std::string run_command(const Command &command, const std::string &directory,
                        std::chrono::seconds timeout) {
    const auto failure = [&](const std::string &what) {
        return std::runtime_error(describe(command) + " " + what);
    };
    const Clock::time_point deadline = Clock::now() + timeout;
    Command located = command;
    if (!directory.empty())
        located[0] = directory + "/" + command[0];
    Pipe out;
    Pipe err;
    Child child(located, out, err);
    if (child.exec_errno() != 0)
        throw failure(fmt::format("could not be started from {}: {}; check command_directory",
                                  directory.empty() ? "PATH" : directory,
                                  std::generic_category().message(child.exec_errno())));
    out.writer = Descriptor();
    err.writer = Descriptor();

    Output output = collect(out, err, deadline);
    if (output.answer.size() > max_answer)
        throw failure(
            fmt::format("answered with more than the limit of {} MiB", max_answer >> 20U));
    const std::optional<int> status = output.complete ? child.wait_until(deadline) : std::nullopt;
    if (!status)
        throw failure(fmt::format("did not answer within {} s; check the scheduler, or raise "
                                  "command_timeout_seconds",
                                  timeout.count()));
    if (WIFSIGNALED(*status))
        throw failure(fmt::format("was killed by signal {}", WTERMSIG(*status)));
    if (WEXITSTATUS(*status) != 0) {
        const std::string &said = output.complaint.empty() ? output.answer : output.complaint;
        throw failure(fmt::format("failed with status {}: {}", WEXITSTATUS(*status),
                                  adapter::printable(adapter::trim(said), max_complaint)));
    }
    return std::move(output.answer);
}

} // namespace mcfloat
