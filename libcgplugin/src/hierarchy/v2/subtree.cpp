// Which controllers a cgroup's children get, and who may make children.
#include "base/files.hpp"
#include "hierarchy/v2/v2.hpp"
#include "model/controllers.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <fcntl.h>
#include <unistd.h>

namespace cgp::v2 {
namespace {

constexpr const char *control_file = "cgroup.subtree_control";

Error enabling_error(const Dir &dir, uint32_t controller, int number) {
    const Error error = os_error(
        number, fmt::format("cannot enable the {} controller", controller_name(controller)),
        join(dir.path(), control_file));
    if (number == EINVAL && controller == CGP_CONTROLLER_CPU)
        return error.explained(CGP_E_UNSUPPORTED,
                               "real-time tasks run outside the root cgroup: move them there, or "
                               "stop them (ps -eLo pid,class,comm shows them as FF or RR)");
    if (number == ENOENT && dir.alive())
        return error.explained(CGP_E_NOT_DELEGATED,
                               "enable it in the cgroup above, or delegate it");
    if (number == EBUSY)
        return error.explained(CGP_E_BUSY, "the cgroup holds processes: move them to a child");
    return Error(error);
}

class SubtreeFiles final : public Subtree {
public:
    bool is_top(const Dir &dir) const override { return !dir.has("cgroup.events") && dir.alive(); }

    void check_domain(const Dir &dir) const override {
        const std::string type = dir.try_read("cgroup.type").value_or("domain");
        if (trim(type) != "domain")
            throw Error(CGP_E_UNSUPPORTED,
                        fmt::format("the root is part of a threaded subtree: its type is {}",
                                    quote(trim(type))),
                        {"choose a cgroup of the type domain, which can limit memory", dir.path()});
    }

    uint32_t offered(const Mount &mount) const override {
        return built_in_controllers |
               parse_controllers(read_file(join(mount.point, "cgroup.controllers")).value_or(""));
    }

    uint32_t available(const Dir &dir) const override {
        return parse_controllers(dir.read("cgroup.controllers"));
    }

    uint32_t enabled(const Dir &dir, KeptFiles *kept) const override {
        return parse_controllers(kept != nullptr ? kept->read(join(dir.path(), control_file))
                                                 : dir.read(control_file));
    }

    uint32_t enable(const Dir &dir, uint32_t controllers, uint32_t required) const override {
        if (controllers == 0 || try_enable(dir, controllers))
            return controllers;
        // The kernel takes all or none, and does not say which one it minded.
        for (const uint32_t controller : each_bit(controllers)) {
            const int failure = dir.try_write(control_file, controller_list(controller, "+"));
            const bool lacking = failure == EINVAL || failure == ENOENT || failure == EACCES;
            if (failure != 0 && ((required & controller) != 0 || !lacking))
                throw enabling_error(dir, controller, failure);
            if (failure != 0)
                controllers &= ~controller;
        }
        return controllers;
    }

    bool try_enable(const Dir &dir, uint32_t controllers) const override {
        return dir.try_write(control_file, controller_list(controllers, "+")) == 0;
    }

    void try_disable(const Dir &dir, uint32_t controllers) const override {
        dir.try_write(control_file, controller_list(controllers, "-"));
    }

    bool needs_leaf(uint32_t controllers) const override {
        return (controllers & ~built_in_controllers) != 0;
    }

    void delegate(const Dir &dir, uint32_t uid, uint32_t gid) const override {
        // These bound the work of cleaning up after the user.
        dir.write("cgroup.max.depth", "32");
        dir.write("cgroup.max.descendants", "1024");
        for (const char *file : {"cgroup.procs", "cgroup.threads", control_file, "."})
            if (::fchownat(dir.fd(), file, uid, gid, AT_SYMLINK_NOFOLLOW) != 0)
                throw os_error(errno, "cannot hand a cgroup to a user", dir.path());
    }
};

const SubtreeFiles files;

} // namespace

const Subtree &subtree = files;

} // namespace cgp::v2
