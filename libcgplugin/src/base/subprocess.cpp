#include "base/subprocess.hpp"

#include "base/deadline.hpp"
#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/fork.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace cgp {
namespace {

constexpr size_t max_errors = 4096;

struct Pipe {
    Pipe() {
        std::array<int, 2> ends{};
        if (::pipe2(ends.data(), O_CLOEXEC) != 0)
            throw file_error(errno, "make", "a pipe");
        reader = Fd(ends[0]);
        writer = Fd(ends[1]);
        ::fcntl(reader.get(), F_SETFL, O_NONBLOCK);
    }

    // Takes what it holds now, and drops what comes once `text` is longer than `most`.
    void drain(std::string &text, size_t most) {
        std::array<char, 16384> block{};
        // Bounded, or a fast writer would keep the caller from its deadline.
        for (int round = 0; reader && round < 64; ++round) {
            const ssize_t count = ::read(reader.get(), block.data(), block.size());
            if (count < 0)
                return;
            if (count == 0)
                reader = Fd();
            else if (text.size() <= most)
                text.append(block.data(), count);
        }
    }

    Fd reader, writer;
};

// In place of a pipe, so that a program that does not read cannot block us.
Fd memory_file(std::string_view content) {
    Fd file(::memfd_create("input", MFD_CLOEXEC));
    if (!file)
        throw file_error(errno, "make", "a file in memory");
    write_all(file.get(), content, "a file in memory");
    ::lseek(file.get(), 0, SEEK_SET);
    return file;
}

std::vector<char *> pointers_to(std::vector<std::string> &texts) {
    std::vector<char *> pointers(texts.size() + 1);
    std::transform(texts.begin(), texts.end(), pointers.begin(),
                   [](std::string &text) { return text.data(); });
    return pointers;
}

// `descriptors` become 0, 1 and 2, and the last gets the errno of a failure.
[[noreturn]] void execute(char *const *words, char *const *environment,
                          std::array<int, 4> descriptors, pid_t parent) {
    // If the parent is killed its locks are free at once, so the program must not go on either.
    if (::setpgid(0, 0) == 0 && ::prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && ::getppid() == parent &&
        renumber_descriptors(descriptors)) {
        descriptors.back() = 3;
        ::fcntl(3, F_SETFD, FD_CLOEXEC);
        close_descriptors_from(4);
        reset_signals();
        // execvpe would hand a damaged program to the shell.
        (std::strchr(words[0], '/') != nullptr ? ::execve : ::execvpe)(words[0], words,
                                                                       environment);
    }
    const int number = errno;
    ::_exit(::write(descriptors.back(), &number, sizeof number) < 0 ? 126 : 127);
}

// Kills the child's process group, unless the child has ended.
class Child {
public:
    Child(pid_t pid, Completion &result) : pid_(pid), result_(result) {}
    Child(const Child &) = delete;
    Child &operator=(const Child &) = delete;
    ~Child() {
        if (ended_ || (::kill(-pid_, SIGKILL) != 0 && ::kill(pid_, SIGKILL) != 0))
            return;
        // Bounded, since a process that is stuck in a driver or on a file server does not die.
        for (Deadline grace(1000); ::waitpid(pid_, nullptr, WNOHANG) == 0;)
            if (!grace.pause_for_exit(pid_))
                return;
    }

    bool ended() {
        int status = 0;
        const pid_t reaped = ::waitpid(pid_, &status, WNOHANG);
        if (reaped > 0)
            result_.status = status;
        return ended_ = reaped != 0;
    }

private:
    pid_t pid_;
    Completion &result_;
    bool ended_ = false;
};

} // namespace

Completion run_program(Invocation invocation) {
    Deadline deadline(static_cast<uint32_t>(invocation.timeout.count()));
    const std::vector<char *> words = pointers_to(invocation.words);
    const std::vector<char *> variables =
        invocation.environment ? pointers_to(*invocation.environment) : std::vector<char *>();
    const Fd input = memory_file(invocation.input);
    Pipe output;
    Pipe errors;
    Pipe failure;
    const pid_t parent = ::getpid();
    pid_t pid = -1;
    {
        const SignalsBlocked blocked;
        if ((pid = raw_fork()) < 0)
            throw file_error(errno, "start", words[0]);
        if (pid == 0)
            execute(words.data(), variables.empty() ? environ : variables.data(),
                    {input.get(), output.writer.get(),
                     (invocation.merge_errors ? output : errors).writer.get(),
                     failure.writer.get()},
                    parent);
    }
    output.writer = Fd();
    errors.writer = Fd();

    Completion result;
    Child child(pid, result);
    // Its exit decides, and not the end of its output, which a daemon that it starts keeps open.
    while (!result.ended && !deadline.passed() && result.output.size() <= invocation.max_output) {
        deadline.pause_for_exit(pid, {output.reader.get(), errors.reader.get()});
        result.ended = child.ended();
        output.drain(result.output, invocation.max_output);
        errors.drain(result.errors, max_errors);
    }
    // Part of an answer must not pass for the whole.
    if (result.output.size() > invocation.max_output)
        result.status.reset();
    if (result.ended && ::read(failure.reader.get(), &result.start_errno, sizeof(int)) <= 0)
        result.start_errno = 0;
    return result;
}

} // namespace cgp
