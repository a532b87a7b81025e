#include "slurm/daemon_group.hpp"

#include "slurm/groups.hpp"
#include "slurm/service.hpp"

#include <unistd.h>

namespace adapter::slurm {
namespace {

const char *group_name(const Node &node) {
    return node.v2 ? "slurmd" : "system";
}

Group open_group(const Node &node) {
    const uint32_t controllers = (CGP_CONTROLLER_CPUSET | CGP_CONTROLLER_MEMORY) &
                                 cgp_context_controllers(node.context.get());
    return create_group(node.root.get(), group_name(node), CGP_CREATE_SHARED,
                        node.v2 ? 0 : controllers);
}

void limit_daemon(const Node &node, uint32_t key, const std::string &value) {
    if (Group service = node.v2 ? find_own_service(node) : nullptr)
        return limit_service(node, std::move(service), key, value);
    const Group group = open_group(node);
    if (node.v2)
        attach(group.get(), ::getpid());
    set_limit(group.get(), key, value);
}

} // namespace

void join_daemon_group(const Node &node, uint32_t controller, int32_t pid) {
    // On v2 slurmd is there already, and slurmstepd stays with its job.
    if (!node.v2)
        attach(open_group(node).get(), pid, controller);
}

void limit_daemon_cpus(const Node &node, const std::string &cpus) {
    limit_daemon(node, CGP_LIMIT_CPUS, cpus);
}

void limit_daemon_memory(const Node &node, uint64_t bytes) {
    limit_daemon(node, CGP_LIMIT_MEMORY_MAX_BYTES, std::to_string(bytes));
    // As stock: at the limit the daemons wait, and none is killed.
    if (!node.v2)
        call(cgp_group_write, open_group(node).get(), CGP_CONTROLLER_MEMORY, "memory.oom_control",
             "1");
}

void lift_daemon_limits(const Node &node) {
    if (const Group service = node.v2 ? find_own_service(node) : nullptr)
        lift_service_limits(node, service.get());
    if (const Group group = find_group(node.root.get(), group_name(node)))
        set_limits(group.get(),
                   {{CGP_LIMIT_CPUS, CGP_UNLIMITED}, {CGP_LIMIT_MEMORY_MAX_BYTES, CGP_UNLIMITED}},
                   CGP_APPLY_BEST_EFFORT);
}

std::optional<uint64_t> own_memory_limit() {
    auto how = options<cgp_context_options>();
    how.root = CGP_ROOT_SELF;
    how.flags = CGP_CONTEXT_READ_ONLY;
    how.controllers = CGP_CONTROLLER_MEMORY;
    const Group own = root_of(make<Context>(cgp_context_open, &how));
    return limit_of(read_limits(own.get()).get(), CGP_LIMIT_MEMORY_MAX_BYTES);
}

} // namespace adapter::slurm
