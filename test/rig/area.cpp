#include "rig/area.hpp"

#include "rig/system.hpp"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

namespace rig {
namespace {

const std::string top = "/sys/fs/cgroup";

std::string inside(const std::string &folder, const std::string &name) {
    return folder + "/" + name;
}

std::vector<std::string> mounts() {
    if (on_v2())
        return {top};
    std::vector<std::string> paths;
    for (const std::string &name : subdirectories(top))
        paths.push_back(inside(top, name));
    return paths;
}

// Children come before their parents.
void collect(const std::string &path, std::vector<std::string> &paths) {
    for (const std::string &name : subdirectories(path)) {
        collect(inside(path, name), paths);
        paths.push_back(inside(path, name));
    }
}

void make_child(const std::string &parent, const std::string &name) {
    if (on_v2())
        for (const std::string &controller : split(read_file(parent + "/cgroup.controllers"), ' '))
            write_file(parent + "/cgroup.subtree_control", "+" + controller);
    const std::string child = parent + "/" + name;
    if (exists(child))
        return;
    expect_system(mkdir(child.c_str(), 0755) == 0, "mkdir " + child);
    if (!on_v2() && exists(child + "/cpuset.cpus"))
        for (const char *file : {"/cpuset.cpus", "/cpuset.mems"})
            write_file(child + file, read_file(parent + file));
}

bool clear(const std::string &path) {
    if (rmdir(path.c_str()) == 0 || errno == ENOENT)
        return true;
    try_write(path + "/freezer.state", "THAWED");
    try {
        for (const std::string &pid : split(read_file(path + "/cgroup.procs"), '\n'))
            if (std::stoi(pid) > 1 && std::stoi(pid) != getpid())
                kill(std::stoi(pid), SIGKILL);
    } catch (const std::exception &) {
        // It went meanwhile; the next pass will tell.
    }
    return false;
}

} // namespace

Mode mode() {
    static const Mode found = exists(top + "/cgroup.controllers") ? Mode::v2
                              : exists(top + "/unified")          ? Mode::hybrid
                                                                  : Mode::v1;
    return found;
}

std::string mount_of(const std::string &controller) {
    return on_v2() ? top : top + "/" + controller;
}

std::string cgroup_of(int pid, const std::string &controller) {
    const std::string wanted = on_v2() || controller == "unified" ? "" : controller;
    for (const auto &line : split(read_file("/proc/" + std::to_string(pid) + "/cgroup"), '\n')) {
        const size_t names = line.find(':') + 1;
        const size_t end = line.find(':', names);
        if (contains("," + line.substr(names, end - names) + ",", "," + wanted + ","))
            return line.substr(end + 1, line.rfind("/_procs") - end - 1);
    }
    throw std::runtime_error("no tree has the controller " + controller);
}

Area::Area() {
    require_guest();
    static int count = 0;
    path_ = "/test-" + std::to_string(getpid()) + "-" + std::to_string(++count);
}

Area::~Area() {
    const Finally report([&] {
        const bool cleared = eventually([&] {
            std::vector<std::string> paths;
            for (const std::string &mount : mounts()) {
                collect(mount + path_, paths);
                paths.push_back(mount + path_);
            }
            return std::count_if(paths.begin(), paths.end(), clear) == std::ssize(paths);
        });
        expect(cleared, path_ + " cannot be removed");
    });
}

void Area::prepare(const std::string &below) const {
    for (std::string parent : mounts()) {
        for (const std::string &name : split(path_.substr(1) + below, '/')) {
            make_child(parent, name);
            parent += "/" + name;
        }
    }
}

void Area::move(int pid, const std::string &below) const {
    for (const std::string &mount : mounts())
        write_file(inside(mount + path_, below + "/cgroup.procs"), std::to_string(pid));
}

std::vector<std::string> Area::content() const {
    std::vector<std::string> paths;
    for (const std::string &mount : mounts())
        collect(mount + path_, paths);
    return paths;
}

} // namespace rig
