// The kernel's manual: Documentation/admin-guide/cgroup-v1/freezer-subsystem.rst.
#include "hierarchy/procs.hpp"
#include "hierarchy/v1/v1.hpp"

#include <csignal>
#include <unistd.h>

namespace cgp::v1 {
namespace {

constexpr const char *state_file = "freezer.state";

class FreezerController final : public Freezer {
public:
    uint32_t features(const Dir &dir) const override {
        return feature_if(dir.has(state_file), CGP_FEATURE_FREEZE);
    }

    bool requested(const Dir &dir) const override {
        return dir.read_number("freezer.self_freezing") == 1U;
    }

    std::optional<bool> frozen(const Dir &dir) const override {
        const auto state = dir.try_read(state_file);
        return state ? std::optional(trim(*state) == "FROZEN") : std::nullopt;
    }

    bool freeze(const Dir &dir, Deadline deadline) const override {
        do {
            // The kernel can miss a process that forks or joins meanwhile, until it is asked again.
            dir.write(state_file, "FROZEN");
            if (frozen(dir).value_or(false))
                return true;
        } while (deadline.pause());
        return false;
    }

    int thaw(const Dir &dir) const override { return dir.try_write(state_file, "THAWED"); }

    // A frozen process does not even die. Each child has a state of its own, and below a frozen
    // ancestor the only way to thaw is to leave.
    void release_killed(const Dir &dir, const Dir &outside) const override {
        const bool frozen_above = dir.read_number("freezer.parent_freezing") == 1U;
        dir.walk([&](const Dir &each, const std::string &) {
            thaw(each);
            if (!frozen_above)
                return;
            // Signalled again, since nothing may leave alive.
            for (const int32_t pid : core.pids(each))
                if (pid > 0 && pid != ::getpid() && ::kill(pid, SIGKILL) == 0)
                    try_move(pid, outside);
        });
    }
};

const FreezerController controller;

} // namespace

const Freezer &freezer = controller;

} // namespace cgp::v1
