#include "slurm/service.hpp"

#include "base/files.hpp"
#include "common/proc.hpp"
#include "common/text.hpp"
#include "slurm/background.hpp"
#include "slurm/layout.hpp"

#include <boost/filesystem/operations.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <unistd.h>
#include <utility>

namespace adapter::slurm {
namespace {

constexpr std::array<uint32_t, 2> keys{CGP_LIMIT_CPUS, CGP_LIMIT_MEMORY_MAX_BYTES};
constexpr std::chrono::seconds restore_interval{2};

// The limits are kept in files, since the slurmd that lifts them at a reconfigure may be a new
// process, beside which the old one's thread still runs. They are named for the service: slurmd -F
// must lift them before it learns its node's name.
std::string saved_path(const Site &site, cgp_group *service, uint32_t key) {
    return fmt::format("{}/cgplugin-{}.{}", site.spool_directory, cgp_group_name(service),
                       cgp_limit_name(key));
}

Limits saved_limits(const Site &site, cgp_group *service) {
    auto limits = make<Limits>(cgp_limits_new);
    for (const uint32_t key : keys)
        if (const auto value = cgp::read_input_if_present(saved_path(site, service, key), 65536))
            call(cgp_limits_set_text, limits.get(), key, uint64_t{0}, value->c_str());
    return limits;
}

void restore_limits(const Site &site, cgp_group *service) {
    const Limits saved = saved_limits(site, service);
    const Limits present = read_limits(service, CGP_READ_OWN);
    const auto was_reset = [&](uint32_t key) {
        const auto wanted = limit_of(saved.get(), key);
        return wanted && wanted != limit_of(present.get(), key);
    };
    if (std::any_of(keys.begin(), keys.end(), was_reset))
        call(cgp_group_limit, service, saved.get(), 0U);
}

bool holds_only_slurmd(cgp_group *group) {
    const auto pids = pids_in(group);
    return std::all_of(pids.begin(), pids.end(),
                       [](int32_t pid) { return process_name(pid) == "slurmd"; });
}

// Slurm's own plugin from 26.05, and this one in release 1.0, keep slurmd in a child group.
void disable_child_controllers(cgp_group *service) {
    constexpr const char *file = "cgroup.subtree_control";
    const std::string enabled = text(cgp_group_read, service, CGP_CONTROLLER_FREEZER, file);
    for (std::string_view rest = cgp::trim(enabled); !rest.empty();)
        call(cgp_group_write, service, CGP_CONTROLLER_FREEZER, file,
             fmt::format("-{}", cgp::take_until(rest, ' ')).c_str());
}

} // namespace

Group find_own_service(const Node &node) {
    boost::filesystem::path path = cgroup_of(node.site, ::getpid());
    if (path.parent_path().extension() == ".service")
        path = path.parent_path();
    if (path.extension() != ".service")
        return nullptr;
    // As the root of a context, the service would have to be empty.
    const Group root =
        root_of(open_cgroup(node.site, path.parent_path().string(),
                            CGP_CONTROLLER_CPUSET | CGP_CONTROLLER_MEMORY | CGP_CONTROLLER_FREEZER,
                            node.site.enable_controllers ? CGP_CONTEXT_ENABLE_ANCESTORS : 0));
    const std::string name = path.filename().string();
    Group service = find_group(root.get(), name);
    const bool ours = service && (is_slurmd_unit(name) || holds_only_slurmd(service.get()));
    return ours ? std::move(service) : nullptr;
}

void limit_service(const Node &node, Group service, uint32_t key, const std::string &value) {
    set_limit(service.get(), key, value);
    cgp::replace_file(saved_path(node.site, service.get(), key), value, {.durable = false});
    static bool restoring = false;
    if (std::exchange(restoring, true))
        return;
    const std::shared_ptr<cgp_group> group = std::move(service);
    in_background("keep slurmd to its cores and memory", [group, site = node.site] {
        for (;;) {
            std::this_thread::sleep_for(restore_interval);
            attempt(
                "set slurmd's limits again", [&] { restore_limits(site, group.get()); },
                Level::debug);
        }
    }).detach();
}

void lift_service_limits(const Node &node, cgp_group *service) {
    const auto saved_memory =
        cgp::read_input_if_present(saved_path(node.site, service, CGP_LIMIT_MEMORY_MAX_BYTES), 64);
    for (const uint32_t key : keys)
        cgp::remove_file(saved_path(node.site, service, key));
    disable_child_controllers(service);
    const Limits present = read_limits(service, CGP_READ_OWN);
    // Whoever set them, as under the stock plugin: slurmd must see all CPUs to count them.
    if (limit_of(present.get(), CGP_LIMIT_CPUS))
        set_limits(service, {{CGP_LIMIT_CPUS, CGP_UNLIMITED}});
    // Any other limit is the unit's MemoryMax.
    const auto memory = limit_of(present.get(), CGP_LIMIT_MEMORY_MAX_BYTES);
    if (memory && saved_memory == std::to_string(*memory))
        set_limits(service, {{CGP_LIMIT_MEMORY_MAX_BYTES, CGP_UNLIMITED}});
}

} // namespace adapter::slurm
