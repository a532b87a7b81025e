// cgroup.freeze, from Linux 5.2.
#include "hierarchy/v2/v2.hpp"

namespace cgp::v2 {
namespace {

constexpr const char *freeze_file = "cgroup.freeze";

class FreezerFiles final : public Freezer {
public:
    uint32_t features(const Dir &dir) const override {
        return feature_if(dir.has(freeze_file), CGP_FEATURE_FREEZE);
    }

    bool requested(const Dir &dir) const override { return dir.read_number(freeze_file) == 1U; }

    std::optional<bool> frozen(const Dir &dir) const override {
        const auto state = core.state(dir);
        return state ? std::optional(state->frozen) : std::nullopt;
    }

    bool freeze(const Dir &dir, Deadline deadline) const override {
        dir.write(freeze_file, "1");
        return await_event(dir, "frozen", 1, deadline);
    }

    int thaw(const Dir &dir) const override { return dir.try_write(freeze_file, "0"); }

    // A fatal signal ends a frozen process too.
    void release_killed(const Dir & /*dir*/, const Dir & /*outside*/) const override {}
};

const FreezerFiles files;

} // namespace

const Freezer &freezer = files;

} // namespace cgp::v2
