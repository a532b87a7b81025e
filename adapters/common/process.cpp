#include "common/process.hpp"

#include "common/files.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

namespace adapter {
namespace {

using Clock = std::chrono::steady_clock;
constexpr size_t max_errors = 4096;

struct Pipe {
    Pipe() {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) != 0)
            fail_errno("make", "a pipe");
        reader = Descriptor(ends[0]);
        writer = Descriptor(ends[1]);
    }
    Descriptor reader, writer;
};

// In place of a pipe, so that a program that does not read cannot block us.
Descriptor memory_file(std::string_view content) {
    Descriptor file(memfd_create("input", MFD_CLOEXEC));
    if (!file)
        fail_errno("make", "a file in memory");
    write_all(file.get(), content, "a file in memory");
    lseek(file.get(), 0, SEEK_SET);
    return file;
}

std::vector<char *> pointers_to(std::vector<std::string> &texts) {
    std::vector<char *> pointers(texts.size() + 1);
    std::transform(texts.begin(), texts.end(), pointers.begin(),
                   [](std::string &text) { return text.data(); });
    return pointers;
}

class Child {
public:
    Child(Invocation &invocation, const Pipe &out, const Pipe &err) {
        const std::vector<char *> words = pointers_to(invocation.words);
        const std::vector<char *> variables =
            invocation.environment ? pointers_to(*invocation.environment) : std::vector<char *>();
        const Descriptor input = memory_file(invocation.input);
        const pid_t parent = getpid();
        pid_ = fork();
        if (pid_ < 0)
            fail_errno("start", words[0]);
        if (pid_ == 0) {
            // If we are killed our locks are free at once, so the program must not go on either.
            if (setpgid(0, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
                getppid() == parent && dup2(input.get(), 0) == 0 &&
                dup2(out.writer.get(), 1) == 1 && dup2(err.writer.get(), 2) == 2)
                execvpe(words[0], words.data(), variables.empty() ? environ : variables.data());
            const int number = errno;
            _exit(write(failure_.writer.get(), &number, sizeof number) < 0 ? 126 : 127);
        }
        failure_.writer = Descriptor();
    }
    Child(const Child &) = delete;
    Child &operator=(const Child &) = delete;
    ~Child() {
        // No waiting: a process stuck on a dead file server would hold us with it.
        if (pid_ > 0 && kill(-pid_, SIGKILL) != 0)
            kill(pid_, SIGKILL);
    }

    // Only once it has ended, since an exec can hang.
    int start_errno() const {
        int number = 0;
        return read(failure_.reader.get(), &number, sizeof number) > 0 ? number : 0;
    }

    std::optional<int> wait_until(Clock::time_point deadline) {
        // Before Linux 5.3 there is no such descriptor, and poll merely sleeps.
        constexpr long pidfd_open_call = 434;
        const Descriptor process(static_cast<int>(syscall(pidfd_open_call, pid_, 0)));
        pollfd exit{.fd = process.get(), .events = POLLIN};
        for (int pause_ms = 1;; pause_ms = std::min(2 * pause_ms, 50)) {
            int status = 0;
            const pid_t ended = waitpid(pid_, &status, WNOHANG);
            if (ended < 0)
                fail_errno("wait for", "a command");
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
    Pipe failure_;
};

// False at the deadline, or past the bound.
bool collect(const Pipe &out, const Pipe &err, Clock::time_point deadline, size_t max_output,
             Completion &result) {
    std::array<pollfd, 2> pipes{{{out.reader.get(), POLLIN, 0}, {err.reader.get(), POLLIN, 0}}};
    char block[65536];
    while (pipes[0].fd >= 0 || pipes[1].fd >= 0) {
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
        if (left.count() <= 0 || result.output.size() > max_output)
            return false;
        if (poll(pipes.data(), pipes.size(), static_cast<int>(left.count())) < 0)
            fail_errno("wait for", "a command");
        for (pollfd &pipe : pipes) {
            if (pipe.revents == 0)
                continue;
            const ssize_t count = read(pipe.fd, block, sizeof block);
            if (count < 0)
                fail_errno("read from", "a command");
            if (count == 0)
                pipe.fd = -1;
            else if (pipe.fd == out.reader.get())
                result.output.append(block, static_cast<size_t>(count));
            else if (result.errors.size() < max_errors)
                result.errors.append(block, static_cast<size_t>(count));
        }
    }
    return true;
}

} // namespace

Completion run_program(Invocation invocation) {
    const Clock::time_point deadline = Clock::now() + invocation.timeout;
    Pipe out;
    Pipe err;
    Child child(invocation, out, err);
    out.writer = Descriptor();
    err.writer = Descriptor();

    Completion result;
    if (collect(out, err, deadline, invocation.max_output, result))
        result.status = child.wait_until(deadline);
    if (result.status)
        result.start_errno = child.start_errno();
    return result;
}

} // namespace adapter
