#include "host/topology.hpp"

#include "base/text.hpp"
#include "host/sysroot.hpp"
#include "model/error.hpp"
#include "model/names.hpp"
#include "model/size.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace cgp {
namespace {

using Values = Topology::Values;

constexpr const char *cpu_directory = "sys/devices/system/cpu";
constexpr const char *node_directory = "sys/devices/system/node";

Error unusable(const Sysroot &root, std::string_view file, std::string problem) {
    return {CGP_E_INVALID, std::move(problem),
            Error::Detail{.advice = "mount sysfs and proc, or name a sysroot with a copy of both",
                          .path = root.path(file)}};
}

std::optional<IdSet> read_ids(const Sysroot &root, const std::string &file) {
    const auto text = root.read(file);
    try {
        return text ? std::optional(IdSet::parse(*text)) : std::nullopt;
    } catch (const Error &) {
        throw unusable(root, file, fmt::format("{} is no list of CPUs", quote(trim(*text))));
    }
}

IdSet online_cpus(const Sysroot &root) {
    if (auto listed = read_ids(root, join(cpu_directory, "online")))
        return std::move(*listed);
    IdSet cpus;
    // A CPU that cannot go offline has no such file.
    for (const uint32_t cpu : root.numbered(cpu_directory, "cpu"))
        if (root.number(fmt::format("{}/cpu{}/online", cpu_directory, cpu)).value_or(1) != 0)
            cpus.insert(cpu);
    return cpus;
}

std::vector<IdSet> read_cores(const Sysroot &root, const IdSet &cpus) {
    std::vector<IdSet> cores;
    for (IdSet left = cpus; !left.empty(); left = left - cores.back()) {
        const uint32_t cpu = *left.begin();
        const std::string directory = fmt::format("{}/cpu{}/topology/", cpu_directory, cpu);
        auto threads = read_ids(root, directory + "thread_siblings_list");
        if (!threads)
            threads = read_ids(root, directory + "core_cpus_list");
        // Some architectures go on listing a sibling that is offline.
        cores.push_back(threads.value_or(IdSet()) & left);
        cores.back().insert(cpu);
    }
    return cores;
}

// Reads "MemTotal: 16 kB", which a node's file starts with "Node 0".
void read_meminfo(const Sysroot &root, const std::string &file, uint64_t page, Values &values) {
    struct Line {
        std::string_view name;
        uint32_t key;
    };
    // The page size comes before the counts that it qualifies.
    constexpr std::array lines{Line{"MemTotal:", CGP_TOPOLOGY_MEMORY_BYTES},
                               Line{"SwapTotal:", CGP_TOPOLOGY_SWAP_BYTES},
                               Line{"Hugepagesize:", CGP_TOPOLOGY_HUGE_PAGE_BYTES},
                               Line{"HugePages_Total:", CGP_TOPOLOGY_HUGE_PAGES},
                               Line{"HugePages_Free:", CGP_TOPOLOGY_HUGE_PAGES_FREE},
                               Line{"HugePages_Rsvd:", CGP_TOPOLOGY_HUGE_PAGES_RESERVED}};
    const std::string text = root.read(file).value_or("");
    const auto words = split(text);
    for (const auto &[name, key] : lines) {
        const auto found = std::find(words.begin(), words.end(), name);
        if (found == words.end())
            continue;
        const auto value = found + 1 == words.end() ? std::nullopt : parse_number(found[1]);
        if (!value || *value >= uint64_t{1} << 50)
            throw unusable(root, file, fmt::format("no size follows {}", quote(name)));
        if (key == CGP_TOPOLOGY_HUGE_PAGE_BYTES)
            page = *value * KiB;
        if (key < CGP_TOPOLOGY_HUGE_PAGES)
            values[{key, 0}] = *value * KiB;
        else if (page != 0)
            values[{key, page}] = *value;
    }
}

// meminfo counts pages of the default size only.
void read_huge_pages(const Sysroot &root, const std::string &directory, Values &values) {
    for (const uint32_t kilobytes : root.numbered(directory, "hugepages-", "kB")) {
        if (values.contains({CGP_TOPOLOGY_HUGE_PAGES, kilobytes * KiB}))
            continue;
        for (const auto &[key, name] : {std::pair{CGP_TOPOLOGY_HUGE_PAGES, "nr"},
                                        {CGP_TOPOLOGY_HUGE_PAGES_FREE, "free"},
                                        {CGP_TOPOLOGY_HUGE_PAGES_RESERVED, "resv"}})
            if (const auto pages = root.number(
                    fmt::format("{}/hugepages-{}kB/{}_hugepages", directory, kilobytes, name)))
                values[{key, kilobytes * KiB}] = *pages;
    }
}

// Returns the CPUs that no node lists.
IdSet read_nodes(const Sysroot &root, Topology &topology) {
    const uint64_t page = topology.get(CGP_NODE_ANY, CGP_TOPOLOGY_HUGE_PAGE_BYTES).value_or(0);
    topology.node_ids = IdSet(root.numbered(node_directory, "node"));
    IdSet left = topology.cpus;
    for (const uint32_t id : topology.node_ids) {
        const std::string directory = fmt::format("{}/node{}/", node_directory, id);
        Topology::Node &node = topology.nodes[id];
        // With numa=fake, several nodes list the same CPU.
        node.cpus = read_ids(root, directory + "cpulist").value_or(IdSet()) & left;
        left = left - node.cpus;
        node.values[{CGP_TOPOLOGY_MEMORY_BYTES, 0}] = 0;
        read_meminfo(root, directory + "meminfo", page, node.values);
        read_huge_pages(root, directory + "hugepages", node.values);

        // One value for each node that exists, however sparse their ids.
        const std::string text = root.read(directory + "distance").value_or("");
        const auto words = split(text);
        for (size_t i = 0; words.size() == topology.node_ids.size() && i < words.size(); ++i)
            if (const auto distance = parse_number(words[i]))
                node.values[{CGP_TOPOLOGY_DISTANCE, topology.node_ids.ids()[i]}] = *distance;
    }
    return left;
}

} // namespace

Topology Topology::read(const char *sysroot) {
    const Sysroot root(sysroot);
    Topology host;
    host.cpus = online_cpus(root);
    if (host.cpus.empty())
        throw unusable(root, cpu_directory, "no online CPU is listed");
    read_meminfo(root, "proc/meminfo", 0, host.values);
    if (!host.get(CGP_NODE_ANY, CGP_TOPOLOGY_MEMORY_BYTES))
        throw unusable(root, "proc/meminfo", "the host's MemTotal is missing");
    read_huge_pages(root, "sys/kernel/mm/hugepages", host.values);

    const IdSet homeless = read_nodes(root, host);
    if (host.nodes.empty()) {
        host.node_ids.insert(0);
        host.nodes[0].values = host.values;
    }
    Node &first = host.nodes.begin()->second;
    first.cpus = first.cpus | homeless;

    const auto swap = host.get(CGP_NODE_ANY, CGP_TOPOLOGY_SWAP_BYTES);
    const auto page = host.get(CGP_NODE_ANY, CGP_TOPOLOGY_HUGE_PAGE_BYTES);
    host.values[{CGP_TOPOLOGY_CPUS, 0}] = host.cpus.size();
    for (auto &[id, node] : host.nodes) {
        node.cores = read_cores(root, node.cpus);
        node.values[{CGP_TOPOLOGY_CPUS, 0}] = node.cpus.size();
        node.values[{CGP_TOPOLOGY_CORES, 0}] = node.cores.size();
        host.values[{CGP_TOPOLOGY_CORES, 0}] += node.cores.size();
        if (swap)
            node.values[{CGP_TOPOLOGY_SWAP_BYTES, 0}] = *swap / host.nodes.size();
        if (page)
            node.values[{CGP_TOPOLOGY_HUGE_PAGE_BYTES, 0}] = *page;
    }
    return host;
}

const Topology::Node *Topology::node(int32_t id) const {
    const auto found = nodes.find(static_cast<uint32_t>(id));
    return found == nodes.end() ? nullptr : &found->second;
}

const IdSet *Topology::core_of(uint32_t cpu) const {
    for (const auto &[id, each] : nodes)
        for (const IdSet &core : each.cores)
            if (core.contains(cpu))
                return &core;
    return nullptr;
}

std::optional<uint64_t> Topology::get(int32_t id, uint32_t key, uint64_t qualifier) const {
    const Node *one = node(id);
    if (one == nullptr && id != CGP_NODE_ANY)
        return std::nullopt;
    const Values &known = one == nullptr ? values : one->values;
    const auto page = known.find({CGP_TOPOLOGY_HUGE_PAGE_BYTES, 0});
    if (key >= CGP_TOPOLOGY_HUGE_PAGES && key <= CGP_TOPOLOGY_HUGE_PAGES_RESERVED &&
        qualifier == 0 && page != known.end())
        qualifier = page->second;
    const auto found = known.find({key, qualifier});
    return found == known.end() ? std::nullopt : std::optional(found->second);
}

uint64_t Topology::distance(uint32_t from, uint32_t to) const {
    return get(static_cast<int32_t>(from), CGP_TOPOLOGY_DISTANCE, to)
        .value_or(from == to ? 10 : 20);
}

} // namespace cgp
