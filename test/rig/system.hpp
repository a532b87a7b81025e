// The tests' own view of the machine, which owes nothing to the library. Failures throw.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace rig {

// For whatever should happen at once, on an emulator that shares its host.
constexpr std::chrono::seconds patience(60);

// Whatever changes the machine calls this first.
void require_guest();

// The size of a test that is tagged [long]: full under test/run --all, else quick.
bool long_run();
template <class Size>
Size scaled(Size full, Size quick) {
    return long_run() ? full : quick;
}

// Assertions for code that runs outside the test's own thread or process.
void expect(bool holds, const std::string &otherwise);
void expect_system(bool succeeded, const std::string &action);

// Waits for a condition, and says whether it came.
bool eventually(const std::function<bool()> &condition);
double seconds_taken(const std::function<void()> &action);

bool exists(const std::string &path);
std::string read_file(const std::string &path); // without the last newline
void write_file(const std::string &path, std::string_view text);
bool try_write(const std::string &path, std::string_view text);
std::vector<std::string> subdirectories(const std::string &path);
std::vector<std::string> split(std::string_view text, char separator);
bool contains(std::string_view text, std::string_view part);
// The output of a command that must succeed.
std::string shell(const std::string &command);

bool linux_at_least(int major, int minor);

// Neither gone nor a zombie.
bool alive(int pid);
// The state letter of /proc/PID/stat.
char process_state(int pid);
int open_descriptors();

// Gives a kernel setting a value, until the end of the scope.
class Setting {
public:
    Setting(std::string path, std::string_view value);
    ~Setting() { try_write(path_, before_); }
    Setting(const Setting &) = delete;
    Setting &operator=(const Setting &) = delete;

private:
    std::string path_;
    std::string before_;
};

// Runs an action at the end of the scope.
class Finally {
public:
    explicit Finally(std::function<void()> action) : action_(std::move(action)) {}
    ~Finally();
    Finally(const Finally &) = delete;
    Finally &operator=(const Finally &) = delete;

private:
    std::function<void()> action_;
};

} // namespace rig
