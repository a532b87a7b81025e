// A piece of the guest's cgroup trees for one test, handled without the library.
#pragma once

#include <string>
#include <vector>

namespace rig {

enum class Mode { v1, hybrid, v2 };
Mode mode();
// Whether memory, CPUs and the rest are v2's. On a hybrid host they are v1's.
inline bool on_v2() {
    return mode() == Mode::v2;
}
// The mount of a v1 controller, or of the v2 tree for "unified" and on a v2 host.
std::string mount_of(const std::string &controller);
// The cgroup of a process in that tree, as /proc shows it, but without the hidden leaf.
std::string cgroup_of(int pid, const std::string &controller = "memory");

// One path in every tree. At the end, all in it is killed and removed.
class Area {
public:
    Area();
    ~Area();
    Area(const Area &) = delete;
    Area &operator=(const Area &) = delete;

    const std::string &path() const { return path_; }
    // Makes the directory and those of `below`, as an administrator would, with every controller.
    void prepare(const std::string &below = "") const;
    void move(int pid, const std::string &below = "") const;
    // The directories below it, in all trees.
    std::vector<std::string> content() const;

private:
    std::string path_;
};

} // namespace rig
