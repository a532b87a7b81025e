// From the flags that set limits to the library's objects.
#pragma once

#include "arguments.hpp"
#include "common/handles.hpp"

#include <span>

namespace cli {

enum class Unit { bytes, number, list, toggle };
// What precedes the value, as in 2M=1G or /dev/sda=100M.
enum class Qualifier { none, page_size, disk };

struct LimitFlag {
    const char *name;
    uint32_t key;
    uint32_t controller;
    Unit unit;
    Qualifier qualifier;
    const char *placeholder;
    const char *help;
};

std::span<const LimitFlag> limit_flags();
// Null for a key of a newer library.
const LimitFlag *find_limit_flag(uint32_t key);

class Confinement {
public:
    // Refuses bad values, naming the flag. It touches no cgroup.
    explicit Confinement(const LimitArguments &arguments);

    uint32_t controllers() const { return controllers_; }
    // Asks for the controllers that these limits need, and rules out the probe on request.
    void add_controllers(cgp_context_options &options) const;
    // Makes a group in which --memory without --swap means no swap.
    adapter::Group create(cgp_context *context, cgp_group *parent, const std::string &name);
    // Changes only what was named. But without --swap, a first memory limit means no swap, and
    // --memory max lifts both.
    void apply(cgp_context *context, cgp_group *group, uint32_t flags);
    // For a group that no `run` watches: refuses --oom-kill-all where it could not act.
    void rule_out_kill_all_on_v1(cgp_context *context);

private:
    bool sets(uint32_t key) const;
    void forbid_swap_unless_granted(cgp_context *context);

    adapter::Limits limits_;
    adapter::Devices devices_;
    uint32_t controllers_ = 0;
    uint32_t apply_flags_;
    uint32_t masked_features_;
};

} // namespace cli
