// The workloads as the fewest system calls that do them: no lock, no check, no parsing.
#include "bench.hpp"

#include <bpf/bpf.h>
#include <fmt/format.h>

#include <array>
#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <linux/sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

namespace bench {
namespace {

// These descriptors stay open until the benchmark ends.
int open_below_root(const Setup &setup, const char *controller, const std::string &path,
                    int flags) {
    const std::string whole =
        fmt::format("/sys/fs/cgroup/{}/{}/{}", setup.v2 ? "" : controller, root_name, path);
    return static_cast<int>(must(::open(whole.c_str(), flags | O_CLOEXEC), whole.c_str()));
}

struct Tree {
    int root;
    int entry; // the held group's directory on v2, its tasks file on v1
    std::vector<ControlFile> limits;
};

void life_cycle(const std::vector<Tree> &trees) {
    for (const Tree &tree : trees) {
        must(::mkdirat(tree.root, "job", 0755), "mkdir");
        const auto job = static_cast<int>(must(::openat(tree.root, "job", O_DIRECTORY), "open"));
        for (const ControlFile &limit : tree.limits) {
            const auto file =
                static_cast<int>(must(::openat(job, limit.name, O_WRONLY), limit.name));
            must(::write(file, limit.value, std::strlen(limit.value)), limit.name);
            ::close(file);
        }
        ::close(job);
    }
    for (const Tree &tree : trees)
        must(::unlinkat(tree.root, "job", AT_REMOVEDIR), "rmdir");
}

void start(const Setup &setup, const std::vector<Tree> &trees) {
    clone_args arguments{.exit_signal = SIGCHLD};
    if (setup.v2) {
        arguments.flags = CLONE_INTO_CGROUP;
        arguments.cgroup = trees.front().entry;
    }
    const long pid = must(::syscall(SYS_clone3, &arguments, sizeof arguments), "clone3");
    if (pid == 0) {
        for (const Tree &tree : trees)
            if (!setup.v2 && ::write(tree.entry, "0", 1) != 1)
                ::_exit(1);
        ::execl(setup.program.c_str(), setup.program.c_str(), nullptr);
        ::_exit(1);
    }
    wait_for(static_cast<int32_t>(pid));
}

} // namespace

Contender bare(const Setup &setup) {
    std::vector<Tree> trees;
    for (const char *controller : setup.controllers) {
        if (!setup.v2 || trees.empty())
            trees.push_back({open_below_root(setup, controller, "", O_DIRECTORY),
                             setup.v2
                                 ? open_below_root(setup, controller, held_name, O_DIRECTORY)
                                 : open_below_root(setup, controller,
                                                   fmt::format("{}/tasks", held_name), O_WRONLY)});
        for (const ControlFile &limit : setup.limits)
            if (std::string_view(limit.controller) == controller)
                trees.back().limits.push_back(limit);
    }
    std::vector<int> files;
    files.reserve(setup.samples.size());
    for (const ControlFile &file : setup.samples)
        files.push_back(open_below_root(setup, file.controller,
                                        fmt::format("{}/{}", held_name, file.name), O_RDONLY));

    return {[trees] { life_cycle(trees); },
            [files] {
                static std::array<char, 8192> buffer;
                for (const int file : files)
                    must(::pread(file, buffer.data(), buffer.size(), 0), "pread");
            },
            [trees, &setup] { start(setup, trees); }};
}

std::function<void()> bare_checks(const Setup &setup) {
    const int held = open_below_root(setup, "memory", held_name, O_DIRECTORY);
    const auto pins = static_cast<int>(must(::open("/sys/fs/bpf/cgplugin", O_DIRECTORY), "open"));
    const auto map = static_cast<int>(must(bpf_obj_get("/sys/fs/bpf/cgplugin/groups"), "bpf"));
    struct stat status {};
    must(::fstat(held, &status), "fstat");
    return [=, inode = uint64_t{status.st_ino}, v2 = setup.v2]() mutable {
        static std::array<char, 8192> buffer;
        must(::faccessat(pins, "groups", F_OK, 0), "faccessat");
        must(bpf_map_lookup_elem(map, &inode, buffer.data()), "bpf");
        if (v2)
            return;
        must(::fstat(held, &status), "fstat");
        for (const char *name : {"trusted.cgplugin.kills", "user.cgplugin.kills"})
            ::fgetxattr(held, name, buffer.data(), 512);
    };
}

} // namespace bench
