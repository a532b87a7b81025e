#include "topology/tool.hpp"

#include "model/error.hpp"
#include "model/size.hpp"
#include "sys/fd.hpp"

#include <array>
#include <cerrno>
#include <csignal>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace cgp {
namespace {

constexpr size_t longest_output = 16 * MiB;

// posix_spawn, since fork would run the host's atfork handlers and copy its page tables.
pid_t spawn(std::vector<std::string> &command, int output) {
    std::vector<char *> argv;
    argv.reserve(command.size() + 1);
    for (std::string &word : command)
        argv.push_back(word.data());
    argv.push_back(nullptr);

    sigset_t none;
    sigset_t every;
    sigemptyset(&none);
    sigfillset(&every);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &every);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETPGROUP);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int failure = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (failure == 0)
        failure = posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    if (failure == 0)
        failure =
            posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 34
    // A tool that hangs must not keep the host's locks and sockets open.
    if (failure == 0)
        failure = posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
#endif
    pid_t pid = 0;
    if (failure == 0)
        failure = posix_spawn(&pid, argv[0], &actions, &attributes, argv.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (failure != 0)
        throw Error(CGP_E_EXEC, "cannot run a tool",
                    {.advice = "check that it is an executable program",
                     .path = command[0],
                     .number = failure});
    return pid;
}

class Child {
public:
    explicit Child(pid_t pid) : pid_(pid) {}
    Child(const Child &) = delete;
    Child &operator=(const Child &) = delete;
    ~Child() {
        if (ended())
            return;
        ::kill(-pid_, SIGKILL);
        // Bounded, since a tool that is stuck in its driver does not die.
        for (Deadline patience(1000); !ended() && patience.pause_for_exit(pid_);) {
        }
    }

    bool ended() {
        int raw = 0;
        const pid_t reaped = ended_ ? 0 : ::waitpid(pid_, &raw, WNOHANG);
        if (reaped > 0)
            status_ = WIFEXITED(raw) ? WEXITSTATUS(raw) : 128 + WTERMSIG(raw);
        ended_ = ended_ || reaped != 0;
        return ended_;
    }
    pid_t pid() const { return pid_; }
    std::optional<int> status() const { return status_; }

private:
    pid_t pid_;
    bool ended_ = false;
    std::optional<int> status_;
};

// Takes what the pipe holds now; false at its end.
bool drain(int pipe, std::string &output) {
    std::array<char, 8192> buffer{};
    while (output.size() <= longest_output) {
        const ssize_t count = ::read(pipe, buffer.data(), buffer.size());
        if (count <= 0)
            return count < 0;
        output.append(buffer.data(), count);
    }
    return true;
}

} // namespace

ToolResult run_tool(std::vector<std::string> command, const Deadline &deadline) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0)
        throw os_error(errno, "cannot make a pipe for a tool", command[0]);
    const Fd pipe(ends[0]);
    Fd tools_end(ends[1]);
    ::fcntl(pipe.get(), F_SETFL, O_NONBLOCK);
    Child child(spawn(command, tools_end.get()));
    tools_end = Fd();

    std::string output;
    // Its exit decides, not the pipe's end, which a daemon that it starts would keep open.
    for (Deadline pacing = deadline; !deadline.passed();) {
        const bool ended = child.ended();
        const bool open = drain(pipe.get(), output);
        if (output.size() > longest_output)
            throw Error(CGP_E_SYSTEM, "a tool printed more than 16 MiB",
                        {.advice = "check that it is the right program", .path = command[0]});
        if (ended)
            return {child.status(), std::move(output)};
        pacing.pause_for_exit(child.pid(), open ? pipe.get() : -1);
    }
    throw Error(CGP_E_TIMED_OUT, "a tool did not finish in time, and was killed",
                {.advice = "run it by hand, and look for its driver in the kernel's log",
                 .path = command[0]});
}

} // namespace cgp
