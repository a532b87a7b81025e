#include "tool/explanation.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "rules/access.hpp"
#include "rules/gpu_memory.hpp"

#include <unistd.h>

#include <array>

namespace pbs {
namespace {

std::string default_host(const ExplainOptions &options) {
    if (options.exec_vnode)
        return first_host(*options.exec_vnode);
    std::array<char, 256> name{};
    if (gethostname(name.data(), name.size() - 1) != 0)
        throw cgp::file_error(errno, "read", "the host's name");
    const std::string_view whole = name.data();
    return std::string(whole.substr(0, whole.find('.')));
}

Vnode sum_of(const std::vector<Vnode> &vnodes) {
    Vnode total = vnodes.front();
    for (size_t i = 1; i < vnodes.size(); ++i) {
        total.ncpus += vnodes[i].ncpus;
        total.mem += vnodes[i].mem;
        total.vmem += vnodes[i].vmem;
        total.hpmem += vnodes[i].hpmem;
        if (total.nmics)
            *total.nmics += vnodes[i].nmics.value_or(0);
        if (total.cgswap)
            *total.cgswap += vnodes[i].cgswap.value_or(0);
        if (total.ngpus)
            *total.ngpus += vnodes[i].ngpus.value_or(0);
    }
    return total;
}

JobExplanation unconfined_job(const Machine &machine) {
    JobExplanation job;
    size_t count = 0;
    const uint32_t *ids = cgp_topology_cpus(machine.topology.get(), CGP_NODE_ANY, &count);
    job.cpus = adapter::text(cgp_ids_format, ids, count);
    ids = cgp_topology_nodes(machine.topology.get(), &count);
    job.mems = adapter::text(cgp_ids_format, ids, count);
    return job;
}

JobExplanation explain_job(const Explanation &host, const Machine &machine,
                           const Assigned &assigned) {
    const Config &config = host.config;
    JobExplanation job = unconfined_job(machine);
    if (config.controllers == 0)
        return job;

    job.plan = plan_job(config, machine, host.capacity, assigned);
    const PlaceRequest wanted = place_request(config, machine, assigned, job.plan);
    const auto idle = adapter::make<Ledger>(cgp_ledger_open, nullptr);
    const auto placement = adapter::make<Placement>(cgp_ledger_place, idle.get(), "1.explain",
                                                    wanted.request.get(), &wanted.options);
    if (config.cpuset.enabled) {
        job.cpus = cgp_placement_cpus(placement.get());
        job.mems = job_mems(config, machine, placement.get());
    }
    job.accelerators = accelerator_ids(placement.get());
    job.environment = job_environment(config, machine, placement.get());
    return job;
}

void append(std::vector<std::string> &list, const std::vector<std::string> &more) {
    list.insert(list.end(), more.begin(), more.end());
}

} // namespace

Explanation explain(const ExplainOptions &options) {
    Explanation result{.host = options.host};
    if (result.host.name.empty())
        result.host.name = default_host(options);
    result.config = read_config(options.config_path, result.host);
    const Config &config = result.config;
    append(result.warnings, config.warnings);
    append(result.warnings, config.v2_warnings);

    Machine machine = read_machine(options.sysroot);
    if (config.controllers != 0) {
        machine.accelerators = discover_accelerators(config, options.sysroot);
        result.capacity = host_capacity(config, machine);
        result.vnodes = published_vnodes(config, machine, result.host.name);
        result.total = sum_of(result.vnodes);
        append(result.warnings, discovery_warnings(machine.accelerators.get()));
        allow_rules(config, options.sysroot, result.warnings);
    }
    append(result.warnings, risks(config, result.capacity));
    if (options.exec_vnode)
        result.job =
            explain_job(result, machine,
                        parse_exec_vnode(*options.exec_vnode, options.place, result.host.name));
    return result;
}

} // namespace pbs
