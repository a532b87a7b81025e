// Children of the test, with pipes for standard input and output.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

namespace rig {

// The load program and its actions, from "anon 64M ready pause".
std::vector<std::string> load_command(const std::string &actions);
std::vector<const char *> argv_of(const std::vector<std::string> &words);
[[noreturn]] void become_load(const std::string &actions);

class Process {
public:
    // `start` gets the child's descriptors 0, 1 and 2, and returns its pid.
    using Stdio = std::array<int, 3>;
    explicit Process(const std::function<int(const Stdio &)> &start);
    // Runs `body` in a copy of this process, which prints any exception and then exits with 1.
    static Process fork(const std::function<void()> &body);
    // The load program, in the test's own cgroup.
    static Process load(const std::string &actions);

    Process(Process &&other) noexcept;
    Process &operator=(Process &&) = delete;
    ~Process();

    int pid() const { return pid_; }
    std::string line();
    // Waits for the line "ready", and throws on any other.
    Process ready() &&;
    // Sends a line, which is what the action "input" waits for.
    void proceed() const;
    // Sends a line, and returns the next that comes back.
    std::string ask();
    // Waits for the end. The rest of the output, then "exit N" or "signal N" unless all went well,
    // joined by "; ".
    std::string finish();
    void kill();

private:
    bool receive(int timeout_ms);

    int pid_ = 0;
    int input_ = -1;
    int output_ = -1;
    bool reaped_ = false;
    std::string received_;
};

// For the body of Process::fork: its ends of line() and proceed().
void tell(const std::string &line);
bool listen();

// "" if `body` runs to its end in a child, which may change what it likes about itself.
std::string in_child(const std::function<void()> &body);

} // namespace rig
