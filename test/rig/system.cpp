#include "rig/system.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <system_error>

namespace rig {
namespace {

using Clock = std::chrono::steady_clock;

std::string read_all(FILE *stream) {
    std::string text;
    std::string block(4096, '\0');
    while (const size_t count = fread(block.data(), 1, block.size(), stream))
        text.append(block, 0, count);
    if (text.ends_with('\n'))
        text.pop_back();
    return text;
}

std::vector<std::string> entries(const std::string &path, unsigned char type) {
    std::vector<std::string> names;
    DIR *directory = opendir(path.c_str());
    if (directory == nullptr)
        return names;
    while (const dirent *entry = readdir(directory)) {
        const std::string name = entry->d_name;
        if (entry->d_type == type && name != "." && name != "..")
            names.push_back(name);
    }
    closedir(directory);
    std::sort(names.begin(), names.end());
    return names;
}

} // namespace

void require_guest() {
    expect(getenv("CGP_GUEST_MODE") != nullptr,
           "these tests change the whole machine: run them in a guest, with test/run");
}

bool long_run() {
    return getenv("CGP_TEST_LONG") != nullptr;
}

void expect(bool holds, const std::string &otherwise) {
    if (!holds)
        throw std::runtime_error(otherwise);
}

void expect_system(bool succeeded, const std::string &action) {
    if (!succeeded)
        throw std::system_error(errno, std::generic_category(), action);
}

bool eventually(const std::function<bool()> &condition) {
    const auto deadline = Clock::now() + patience;
    while (!condition()) {
        if (Clock::now() > deadline)
            return false;
        usleep(10000);
    }
    return true;
}

double seconds_taken(const std::function<void()> &action) {
    const auto start = Clock::now();
    action();
    return std::chrono::duration<double>(Clock::now() - start).count();
}

bool exists(const std::string &path) {
    return access(path.c_str(), F_OK) == 0;
}

std::string read_file(const std::string &path) {
    FILE *file = fopen(path.c_str(), "re");
    expect_system(file != nullptr, "open " + path);
    std::string text = read_all(file);
    fclose(file);
    return text;
}

bool try_write(const std::string &path, std::string_view text) {
    const int file = open(path.c_str(), O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    const bool written = write(file, text.data(), text.size()) >= 0;
    close(file);
    return written;
}

void write_file(const std::string &path, std::string_view text) {
    const std::string action = "write \"" + std::string(text) + "\" to " + path;
    expect_system(try_write(path, text), action);
}

std::vector<std::string> subdirectories(const std::string &path) {
    return entries(path, DT_DIR);
}

std::vector<std::string> split(std::string_view text, char separator) {
    std::vector<std::string> parts;
    while (!text.empty()) {
        const size_t end = std::min(text.find(separator), text.size());
        parts.emplace_back(text.substr(0, end));
        text.remove_prefix(std::min(end + 1, text.size()));
    }
    return parts;
}

bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

std::string shell(const std::string &command) {
    FILE *pipe = popen(("exec 2>&1; " + command).c_str(), "re");
    expect_system(pipe != nullptr, command);
    std::string output = read_all(pipe);
    expect(pclose(pipe) == 0, command + ": " + output);
    return output;
}

char process_state(int pid) {
    try {
        const std::string stat = read_file("/proc/" + std::to_string(pid) + "/stat");
        return stat.empty() ? 'X' : stat.at(stat.rfind(')') + 2);
    } catch (const std::system_error &) {
        return 'X';
    }
}

bool linux_at_least(int major, int minor) {
    const auto parts = split(read_file("/proc/sys/kernel/osrelease"), '.');
    return std::pair(std::stoi(parts.at(0)), std::stoi(parts.at(1))) >= std::pair(major, minor);
}

bool alive(int pid) {
    const char state = process_state(pid);
    return state != 'X' && state != 'Z';
}

int open_descriptors() {
    return static_cast<int>(entries("/proc/self/fd", DT_LNK).size());
}

Setting::Setting(std::string path, std::string_view value)
    : path_(std::move(path)), before_(read_file(path_)) {
    require_guest();
    // A choice reads as "always [madvise] never".
    if (const size_t open = before_.find('['); open != std::string::npos)
        before_ = before_.substr(open + 1, before_.find(']') - open - 1);
    write_file(path_, value);
}

Finally::~Finally() {
    try {
        action_();
    } catch (const std::exception &error) {
        fprintf(stderr, "cleaning up: %s\n", error.what());
    }
}

} // namespace rig
