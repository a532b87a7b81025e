#include "events/tree.hpp"

#include "events/state.hpp"
#include "rules/words.hpp"

#include <fmt/format.h>
#include <unistd.h>

namespace pbs {
namespace {

using adapter::call;
using adapter::make;
using adapter::make_unless_gone;

constexpr const char *jobs_name = "jobid";

// A job must leave mom's unit in these too, or stopping mom would kill it.
constexpr uint32_t systemd_trees = CGP_CONTROLLER_SYSTEMD | CGP_CONTROLLER_UNIFIED;

cgp_context_options context_options(const JobSettings &settings, const std::string &path) {
    auto options = adapter::options<cgp_context_options>();
    options.root = CGP_ROOT_PATH;
    options.path = path.c_str();
    options.flags = CGP_CONTEXT_SHARE_PEAKS | CGP_CONTEXT_KEEP_PROBE;
    options.masked_features = settings.memory_probe ? 0 : CGP_FEATURE_MEMORY_PROBE;
    // The freezer lets a fork loop be killed on v1.
    options.controllers = settings.controllers | systemd_trees | CGP_CONTROLLER_FREEZER;
    return options;
}

uint32_t required_controllers(const JobSettings &settings) {
    constexpr uint32_t v1_only =
        CGP_CONTROLLER_NET_CLS | CGP_CONTROLLER_NET_PRIO | CGP_CONTROLLER_PERF_EVENT;
    uint32_t hierarchy = CGP_HIERARCHY_V1;
    if ((settings.controllers & v1_only) != 0)
        call(cgp_host_hierarchy, &hierarchy);
    return settings.controllers & ~(hierarchy == CGP_HIERARCHY_V2 ? v1_only : 0U);
}

} // namespace

Tree::Tree(const JobSettings &settings) : unit_(unit_name(settings.prefix)) {}

Tree Tree::establish(const JobSettings &settings) {
    Tree tree(settings);
    const std::string path = "/" + tree.unit_;
    cgp_context_options options = context_options(settings, path);
    const uint32_t required = required_controllers(settings);

    // Asking systemd is slow, and it removes the unit's directory when the unit stops.
    tree.context_ = make_unless_gone<adapter::Context>(cgp_context_open, &options);
    const uint32_t found = tree.context_ ? cgp_context_controllers(tree.context_.get()) : 0;
    if ((found & systemd_trees) == 0 || (found & required) != required ||
        (found & CGP_CONTROLLER_FREEZER) == 0) {
        options.required_controllers = required;
        // systemd does not delegate hugetlb, and without systemd nobody has enabled anything.
        options.flags |= CGP_CONTEXT_ENABLE_ANCESTORS;
        if (access("/run/systemd/system", F_OK) == 0) {
            options.root = CGP_ROOT_UNIT;
            options.path = nullptr;
            options.unit = tree.unit_.c_str();
            options.slice = "-.slice";
        } else {
            options.flags |= CGP_CONTEXT_CREATE;
        }
        tree.context_ = make<adapter::Context>(cgp_context_open, &options);
    }

    auto shared = adapter::options<cgp_group_options>();
    shared.flags = CGP_CREATE_SHARED;
    const auto root = make<adapter::Group>(cgp_context_root, tree.context_.get());
    tree.jobs_ = make<adapter::Group>(cgp_group_create, root.get(), jobs_name, &shared);
    return tree;
}

std::optional<Tree> Tree::find(const JobSettings &settings) {
    Tree tree(settings);
    const std::string path = "/" + tree.unit_;
    const cgp_context_options options = context_options(settings, path);
    tree.context_ = make_unless_gone<adapter::Context>(cgp_context_open, &options);
    if (!tree.context_)
        return std::nullopt;
    const auto root = make<adapter::Group>(cgp_context_root, tree.context_.get());
    tree.jobs_ = make_unless_gone<adapter::Group>(cgp_group_open, root.get(), jobs_name);
    if (!tree.jobs_)
        return std::nullopt;
    return tree;
}

adapter::Group Tree::job(const std::string &id) const {
    return make_unless_gone<adapter::Group>(cgp_group_open, jobs(), id.c_str());
}

Ledger Tree::ledger(const Event &event) const {
    const std::string path = fmt::format("{}/cgplugin.{}.ledger", data_directory(event), unit_);
    auto options = adapter::options<cgp_ledger_options>();
    options.path = path.c_str();
    options.parent = jobs();
    return make<Ledger>(cgp_ledger_open, &options);
}

void Tree::limit(const Config &config, const Capacity &capacity) const {
    const auto wanted = make<adapter::Limits>(cgp_limits_new);
    const auto set = [&](uint32_t key, uint64_t value, uint64_t qualifier = 0) {
        call(cgp_limits_set, wanted.get(), key, qualifier, value);
    };
    if (config.memory.enabled || config.memsw.enabled) {
        set(CGP_LIMIT_MEMORY_MAX_BYTES, capacity.memory);
        if (config.memsw.enabled)
            set(CGP_LIMIT_SWAP_MAX_BYTES, capacity.swap);
        else if (limit_of(limits().get(), CGP_LIMIT_SWAP_MAX_BYTES))
            set(CGP_LIMIT_SWAP_MAX_BYTES, CGP_UNLIMITED);
        if (!on_v2(CGP_CONTROLLER_MEMORY))
            set(CGP_LIMIT_SWAPPINESS, config.swappiness);
    }
    if (config.hugetlb.enabled && capacity.huge_page_size > 0)
        set(CGP_LIMIT_HUGETLB_MAX_BYTES, capacity.huge_pages, capacity.huge_page_size);
    call(cgp_group_limit, jobs(), wanted.get(), 0U);
}

adapter::Limits Tree::limits() const {
    auto limits = make<adapter::Limits>(cgp_limits_new);
    call(cgp_group_limits, jobs(), 0U, limits.get());
    return limits;
}

bool is_frozen(cgp_group *group) {
    uint32_t state = 0;
    call(cgp_group_state, group, &state);
    return (state & CGP_STATE_FROZEN) != 0;
}

Machine machine_within(const cgp_limits *parent) {
    Machine machine = read_machine();
    if (const char *cpus = cgp_limits_get_list(parent, CGP_LIMIT_CPUS))
        machine.usable_cpus = cpus;
    if (const char *mems = cgp_limits_get_list(parent, CGP_LIMIT_MEMS))
        machine.use_mems(adapter::array<uint32_t>(cgp_ids_parse, mems));
    return machine;
}

} // namespace pbs
