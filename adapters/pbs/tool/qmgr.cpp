#include "tool/qmgr.hpp"

#include "common/files.hpp"
#include "common/handles.hpp"
#include "common/text.hpp"
#include "rules/words.hpp"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>

namespace pbs {
namespace {

constexpr size_t max_output_bytes = size_t{16} << 20U;

std::string find_qmgr() {
    const char *named = secure_getenv("PBS_CONF_FILE");
    const auto conf =
        adapter::read_file_if_present(named ? named : "/etc/pbs.conf", max_output_bytes);
    constexpr std::string_view key = "PBS_EXEC=";
    for (const std::string &line : split(conf.value_or(""), '\n'))
        if (line.starts_with(key))
            return line.substr(key.size()) + "/bin/qmgr";
    return "qmgr";
}

// In place of a pipe, so that neither side can block the other.
adapter::Descriptor memory_file(std::string_view content) {
    adapter::Descriptor file(memfd_create("qmgr", MFD_CLOEXEC));
    if (!file)
        adapter::fail_errno("make", "a file in memory");
    adapter::write_all(file.get(), content, "a file in memory");
    lseek(file.get(), 0, SEEK_SET);
    return file;
}

std::string content_of(const adapter::Descriptor &file) {
    return adapter::read_file(fmt::format("/proc/self/fd/{}", file.get()), max_output_bytes);
}

} // namespace

Qmgr::Qmgr(std::string program, bool dry_run)
    : program_(program.empty() ? find_qmgr() : std::move(program)), dry_run_(dry_run) {}

void Qmgr::change(const std::string &command, std::string_view input) const {
    fmt::print("qmgr -c '{}'\n", command);
    if (!dry_run_)
        run(command, input);
}

std::string Qmgr::run(const std::string &command, std::string_view input) const {
    const std::array<adapter::Descriptor, 3> files{memory_file(input), memory_file(""),
                                                   memory_file("")};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (size_t i = 0; i < files.size(); ++i)
        posix_spawn_file_actions_adddup2(&actions, files[i].get(), static_cast<int>(i));
    std::array<std::string, 3> words{program_, "-c", command};
    const std::array<char *, 4> argv{words[0].data(), words[1].data(), words[2].data(), nullptr};
    pid_t child = 0;
    const int error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) {
        errno = error;
        adapter::fail_errno("run", program_ + " (name PBS's qmgr with --qmgr)");
    }

    int status = 0;
    if (waitpid(child, &status, 0) < 0)
        adapter::fail_errno("wait for", program_);
    if (status != 0)
        throw adapter::Failure(
            CGP_E_SYSTEM,
            fmt::format("qmgr -c '{}' failed (only root on the server's host may manage hooks): {}",
                        command, join(split(content_of(files[2]), '\n'), "; ")));
    return content_of(files[1]);
}

} // namespace pbs
