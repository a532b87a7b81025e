#include "rules/machine.hpp"

#include "common/text.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

namespace pbs {
namespace {

const char *or_null(const std::string &text) {
    return text.empty() ? nullptr : text.c_str();
}

uint64_t minus(uint64_t amount, uint64_t part) {
    return amount - std::min(amount, part);
}

uint64_t round_down(uint64_t amount, uint64_t unit) {
    return unit == 0 ? amount : amount - amount % unit;
}

uint64_t less_reserve(uint64_t total, const MemorySection &section) {
    const uint64_t percent = section.reserve_percent;
    const uint64_t part = total / 100 * percent + total % 100 * percent / 100;
    return minus(total - part, section.reserve_bytes);
}

uint64_t huge_page_bytes(const Machine &machine, int32_t node) {
    const uint64_t pages = minus(machine.figure(CGP_TOPOLOGY_HUGE_PAGES, node),
                                 machine.figure(CGP_TOPOLOGY_HUGE_PAGES_RESERVED, node));
    return pages * machine.figure(CGP_TOPOLOGY_HUGE_PAGE_BYTES);
}

Capacity undivided_capacity(const Config &config, const Machine &machine) {
    const uint64_t total = machine.figure(CGP_TOPOLOGY_MEMORY_BYTES);
    const uint64_t page = machine.figure(CGP_TOPOLOGY_HUGE_PAGE_BYTES);
    const Capacity capacity{
        whole_pages(less_reserve(total, config.memory)),
        whole_pages(less_reserve(machine.figure(CGP_TOPOLOGY_SWAP_BYTES), config.memsw)),
        round_down(less_reserve(huge_page_bytes(machine, CGP_NODE_ANY), config.hugetlb), page),
        page};
    if (capacity.memory == 0)
        throw adapter::Failure(
            CGP_E_INVALID,
            fmt::format("cgroup.memory reserves all of this host's {}: lower reserve_percent or "
                        "reserve_amount",
                        adapter::size_text(total)));
    return capacity;
}

uint64_t nodes_with_memory(const Machine &machine) {
    const std::vector<int32_t> nodes = machine.nodes();
    return std::max<uint64_t>(1, std::count_if(nodes.begin(), nodes.end(), [&](int32_t node) {
                                  return machine.figure(CGP_TOPOLOGY_MEMORY_BYTES, node) > 0;
                              }));
}

// What each NUMA node gives up of its memory and huge pages, and gets of the swap.
Capacity equal_shares(const Config &config, const Machine &machine) {
    const Capacity host = undivided_capacity(config, machine);
    const uint64_t count = nodes_with_memory(machine);
    return {round_down((machine.figure(CGP_TOPOLOGY_MEMORY_BYTES) - host.memory) / count, mebibyte),
            round_down(host.swap / count, mebibyte),
            round_down((huge_page_bytes(machine, CGP_NODE_ANY) - host.huge_pages) / count,
                       host.huge_page_size),
            host.huge_page_size};
}

Capacity node_capacity(const Machine &machine, int32_t node, const Capacity &shares) {
    const uint64_t total = machine.figure(CGP_TOPOLOGY_MEMORY_BYTES, node);
    return {minus(total, shares.memory), total > 0 ? shares.swap : 0,
            minus(huge_page_bytes(machine, node), shares.huge_pages)};
}

// Drivers can take memory off the host's total without taking it off any node's.
uint64_t excess_per_node(const Machine &machine) {
    uint64_t sum = 0;
    for (const int32_t node : machine.nodes())
        sum += machine.figure(CGP_TOPOLOGY_MEMORY_BYTES, node);
    const uint64_t count = nodes_with_memory(machine);
    return (minus(sum, machine.figure(CGP_TOPOLOGY_MEMORY_BYTES)) + count - 1) / count;
}

Vnode empty_vnode(const Config &config, std::string name) {
    Vnode vnode{.name = std::move(name)};
    if (config.memsw.enabled && config.manage_cgswap)
        vnode.cgswap = 0;
    if (!config.gpus_ext_managed)
        vnode.ngpus = 0;
    return vnode;
}

Vnode make_vnode(const Config &config, const Machine &machine, std::string name, int32_t node,
                 const Capacity &capacity) {
    const cgp_place_options options = place_options(config, machine);
    const auto count = [&](uint32_t resource) {
        uint64_t amount = 0;
        adapter::call(cgp_place_capacity, &options, node, resource, &amount);
        return amount;
    };
    const auto shown = [](uint64_t bytes, uint64_t hidden) {
        return round_down(minus(bytes, hidden), mebibyte);
    };
    const uint64_t hidden_swap = node == CGP_NODE_ANY ? 0 : config.memsw.hidden_bytes;

    Vnode vnode = empty_vnode(config, std::move(name));
    vnode.ncpus = count(CGP_RESOURCE_CPUS);
    vnode.mem = shown(capacity.memory, config.memory.hidden_bytes);
    vnode.vmem = std::max(vnode.mem, shown(capacity.memory + capacity.swap,
                                           config.memory.hidden_bytes + hidden_swap));
    vnode.hpmem = shown(capacity.huge_pages, config.hugetlb.hidden_bytes);
    if (vnode.cgswap)
        vnode.cgswap = vnode.vmem - vnode.mem;
    if (vnode.ngpus)
        vnode.ngpus = count(CGP_RESOURCE_GPUS);
    vnode.nmics = count(CGP_RESOURCE_MICS);
    return vnode;
}

} // namespace

uint64_t Machine::figure(uint32_t key, int32_t node) const {
    uint64_t value = 0;
    return cgp_topology_get(topology.get(), node, key, 0, &value) == CGP_OK ? value : 0;
}

std::vector<int32_t> Machine::nodes() const {
    size_t count = 0;
    const uint32_t *ids = cgp_topology_nodes(topology.get(), &count);
    return {ids, ids + count};
}

Machine read_machine(const std::string &sysroot) {
    return {adapter::make<Topology>(cgp_topology_read, or_null(sysroot))};
}

uint32_t managed_kinds(const Config &config) {
    if (!config.devices)
        return 0;
    const bool gpus = config.discover_gpus && !config.gpus_ext_managed;
    return CGP_ACCELERATOR_MIC | (gpus ? CGP_ACCELERATOR_NVIDIA | CGP_ACCELERATOR_AMD : 0);
}

Accelerators discover_accelerators(const Config &config, const std::string &sysroot) {
    auto options = adapter::options<cgp_discovery_options>();
    options.kinds = managed_kinds(config);
    if (options.kinds == 0)
        return nullptr;
    options.sysroot = or_null(sysroot);
    options.nvidia_smi = or_null(config.nvidia_smi);
    return adapter::make<Accelerators>(cgp_accelerators_discover, &options);
}

std::vector<std::string> discovery_warnings(const cgp_accelerators *accelerators) {
    std::vector<std::string> warnings;
    while (const char *warning =
               accelerators ? cgp_accelerators_warning(accelerators, warnings.size()) : nullptr)
        warnings.emplace_back(warning);
    return warnings;
}

cgp_place_options place_options(const Config &config, const Machine &machine) {
    auto options = adapter::options<cgp_place_options>();
    if (!config.cpuset.enabled || !config.cpuset.mem_fences)
        options.flags = CGP_PLACE_ALL_MEMS;
    if (config.use_hyperthreads)
        options.threads = config.ncpus_are_cores ? CGP_THREADS_CORE : CGP_THREADS_EACH;
    options.order = config.placement_order;
    options.node_reserve_bytes = equal_shares(config, machine).memory;
    options.topology = machine.topology.get();
    options.accelerators = machine.accelerators.get();
    options.cpus = or_null(machine.usable_cpus);
    options.mems = or_null(machine.usable_mems);
    options.excluded_cpus = or_null(config.cpuset.excluded_cpus);
    return options;
}

uint64_t whole_pages(uint64_t bytes) {
    return round_down(bytes, static_cast<uint64_t>(sysconf(_SC_PAGESIZE)));
}

Capacity host_capacity(const Config &config, const Machine &machine) {
    if (!config.vnode_per_numa_node)
        return undivided_capacity(config, machine);
    const Capacity shares = equal_shares(config, machine);
    Capacity sum{.huge_page_size = shares.huge_page_size};
    for (const int32_t node : machine.nodes()) {
        const Capacity part = node_capacity(machine, node, shares);
        sum.memory += part.memory;
        sum.swap += part.swap;
        sum.huge_pages += part.huge_pages;
    }
    return sum;
}

std::vector<Vnode> published_vnodes(const Config &config, const Machine &machine,
                                    const std::string &host) {
    if (!config.vnode_per_numa_node)
        return {make_vnode(config, machine, host, CGP_NODE_ANY, host_capacity(config, machine))};

    const Capacity shares = equal_shares(config, machine);
    const uint64_t excess = excess_per_node(machine);
    std::vector<Vnode> vnodes{empty_vnode(config, host)};
    for (const int32_t node : machine.nodes()) {
        Capacity capacity = node_capacity(machine, node, shares);
        capacity.memory = minus(capacity.memory, excess);
        vnodes.push_back(
            make_vnode(config, machine, fmt::format("{}[{}]", host, node), node, capacity));
    }
    return vnodes;
}

std::string describe(const Vnode &vnode) {
    std::string text = fmt::format(
        "{}: ncpus={} mem={}mb vmem={}mb hpmem={}mb", adapter::printable(vnode.name), vnode.ncpus,
        vnode.mem / mebibyte, vnode.vmem / mebibyte, vnode.hpmem / mebibyte);
    if (vnode.cgswap)
        text += fmt::format(" cgswap={}mb", *vnode.cgswap / mebibyte);
    if (vnode.ngpus)
        text += fmt::format(" ngpus={}", *vnode.ngpus);
    return text + fmt::format(" nmics={}", vnode.nmics);
}

} // namespace pbs
