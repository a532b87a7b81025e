#include "rig/process.hpp"

#include "rig/system.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <stdexcept>
#include <utility>

#ifndef SYS_pidfd_open // Enterprise Linux 8
#define SYS_pidfd_open 434
#endif

namespace rig {
namespace {

constexpr int patience_ms = std::chrono::milliseconds(patience).count();

bool readable(int descriptor, int timeout_ms) {
    pollfd request{descriptor, POLLIN, 0};
    return TEMP_FAILURE_RETRY(poll(&request, 1, timeout_ms)) > 0;
}

bool ends_within(int pid, int timeout_ms) {
    const int handle = static_cast<int>(syscall(SYS_pidfd_open, pid, 0));
    const bool ended = handle < 0 || readable(handle, timeout_ms);
    close(handle);
    return ended;
}

[[noreturn]] void run_body(const Process::Stdio &stdio, const std::function<void()> &body) {
    for (int number = 0; number < 3; number++)
        dup2(stdio.at(static_cast<size_t>(number)), number);
    // Catch2's handlers would report the child's end as the test's.
    for (const int number : {SIGINT, SIGTERM, SIGSEGV, SIGABRT, SIGILL, SIGFPE})
        signal(number, SIG_DFL);
    try {
        body();
    } catch (const std::exception &error) {
        tell(error.what());
        _exit(1);
    }
    _exit(0);
}

} // namespace

std::vector<std::string> load_command(const std::string &actions) {
    // A copy in the guest's memory starts faster than the shared one, and any user can reach it.
    static const std::string program = [] {
        const std::string self = "/proc/" + std::to_string(getpid()) + "/exe";
        shell("cp -u \"$(dirname \"$(readlink " + self + ")\")/load\" /dev/cgp-load");
        return std::string("/dev/cgp-load");
    }();
    return split(program + " " + actions, ' ');
}

std::vector<const char *> argv_of(const std::vector<std::string> &words) {
    std::vector<const char *> argv;
    argv.reserve(words.size() + 1);
    for (const std::string &word : words)
        argv.push_back(word.c_str());
    argv.push_back(nullptr);
    return argv;
}

void become_load(const std::string &actions) {
    const std::vector<std::string> words = load_command(actions);
    execv(words.front().c_str(), const_cast<char *const *>(argv_of(words).data()));
    throw std::runtime_error("cannot execute " + words.front());
}

Process::Process(const std::function<int(const Stdio &)> &start) {
    load_command(""); // finds the program while /proc and our privileges still allow it
    std::array<int, 2> input{};
    std::array<int, 2> output{};
    expect_system(pipe2(input.data(), O_CLOEXEC) == 0 && pipe2(output.data(), O_CLOEXEC) == 0,
                  "pipe");
    const Finally close_pipes([&] {
        close(input[0]);
        close(output[1]);
        if (pid_ == 0) {
            close(input[1]);
            close(output[0]);
        }
    });
    pid_ = start({input[0], output[1], output[1]});
    input_ = input[1];
    output_ = output[0];
}

Process Process::fork(const std::function<void()> &body) {
    return Process([&](const Stdio &stdio) {
        // ThreadSanitizer's _exit flushes, and the child would repeat our output as its own.
        std::fflush(stdout);
        const int pid = ::fork();
        expect_system(pid >= 0, "fork");
        if (pid == 0)
            run_body(stdio, body);
        return pid;
    });
}

Process Process::load(const std::string &actions) {
    return fork([&] { become_load(actions); });
}

Process::Process(Process &&other) noexcept
    : pid_(other.pid_), input_(std::exchange(other.input_, -1)),
      output_(std::exchange(other.output_, -1)), reaped_(std::exchange(other.reaped_, true)),
      received_(std::move(other.received_)) {}

Process::~Process() {
    // A process that is frozen or stuck cannot end yet. Its Area sees to it.
    if (!reaped_ && ::kill(pid_, SIGKILL) == 0 && ends_within(pid_, 2000))
        waitpid(pid_, nullptr, WNOHANG);
    if (input_ >= 0) {
        close(input_);
        close(output_);
    }
}

bool Process::receive(int timeout_ms) {
    std::array<char, 4096> block{};
    if (!readable(output_, timeout_ms))
        return false;
    const ssize_t count = read(output_, block.data(), block.size());
    if (count > 0)
        received_.append(block.data(), static_cast<size_t>(count));
    return count > 0;
}

std::string Process::line() {
    while (!contains(received_, "\n"))
        if (!receive(patience_ms))
            throw std::runtime_error("the child sent no line, but: " + finish());
    std::string first = received_.substr(0, received_.find('\n'));
    received_.erase(0, first.size() + 1);
    return first;
}

Process Process::ready() && {
    const std::string first = line();
    expect(first == "ready", "the child is not ready: " + first);
    return std::move(*this);
}

void Process::proceed() const {
    expect(alive(pid_), "the child has ended early");
    expect_system(write(input_, "\n", 1) == 1, "write to the child");
}

std::string Process::ask() {
    proceed();
    return line();
}

std::string Process::finish() {
    // A long loop in a child may take more than the patience for one event.
    expect(ends_within(pid_, 5 * patience_ms), "the child does not end");
    int status = 0;
    expect_system(waitpid(pid_, &status, 0) == pid_, "waitpid");
    reaped_ = true;
    while (receive(0)) {
    }
    std::vector<std::string> parts = split(std::exchange(received_, ""), '\n');
    if (WIFSIGNALED(status))
        parts.push_back("signal " + std::to_string(WTERMSIG(status)));
    else if (WEXITSTATUS(status) != 0)
        parts.push_back("exit " + std::to_string(WEXITSTATUS(status)));
    std::string story;
    for (const std::string &part : parts)
        story += (story.empty() ? "" : "; ") + part;
    return story;
}

void Process::kill() {
    ::kill(pid_, SIGKILL);
    finish();
}

void tell(const std::string &line) {
    if (write(STDOUT_FILENO, (line + "\n").c_str(), line.size() + 1) < 0)
        _exit(2);
}

bool listen() {
    char byte = 0;
    return read(STDIN_FILENO, &byte, 1) == 1;
}

std::string in_child(const std::function<void()> &body) {
    return Process::fork(body).finish();
}

} // namespace rig
