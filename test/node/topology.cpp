#include "node.hpp"

#include <unistd.h>

namespace {

Topology read(const Folder &machine) {
    return make<Topology>(cgp_topology_read, machine.top().c_str());
}

template <class Function, class... Arguments>
Ids ids(Function function, const Topology &topology, Arguments... arguments) {
    size_t count = 99;
    const uint32_t *first = function(topology.get(), arguments..., &count);
    return {first, first + count};
}

constexpr uint64_t absent = UINT64_MAX;

uint64_t figure(const Topology &topology, int32_t node, uint32_t key, uint64_t qualifier = 0) {
    uint64_t value = absent;
    const int code = cgp_topology_get(topology.get(), node, key, qualifier, &value);
    CHECK(code == (value == absent ? CGP_E_ABSENT : CGP_OK));
    return value;
}

} // namespace

TEST_CASE("siblings come from sysfs, however the threads are numbered") {
    const auto adjacent = read(Machine());
    CHECK(ids(cgp_topology_siblings, adjacent, 1) == Ids{0, 1});
    CHECK(ids(cgp_topology_cpus, adjacent, 1) == Ids{4, 5, 6, 7});

    const auto apart = read(Machine({{0, {"0,4", "2,6"}, 64}, {1, {"1,5", "3,7"}, 64}}));
    CHECK(ids(cgp_topology_siblings, apart, 4) == Ids{0, 4});
    CHECK(ids(cgp_topology_cpus, apart, 1) == Ids{1, 3, 5, 7});

    const auto four = read(Machine({{0, {"0-3", "8-11"}, 64}}));
    CHECK(ids(cgp_topology_siblings, four, 10) == Ids{8, 9, 10, 11});
    CHECK(figure(four, CGP_NODE_ANY, CGP_TOPOLOGY_CORES) == 2);
    CHECK(figure(four, CGP_NODE_ANY, CGP_TOPOLOGY_CPUS) == 8);
}

TEST_CASE("an offline CPU is in no node and no core, though sysfs still lists it there") {
    const Machine machine;
    SECTION("by the list of online CPUs") {
        machine.put("sys/devices/system/cpu/online", "0-1,3-7\n");
    }
    SECTION("by its own file") {
        machine.remove("sys/devices/system/cpu/online");
        machine.put("sys/devices/system/cpu/cpu2/online", "0\n");
    }
    const auto topology = read(machine);
    CHECK(ids(cgp_topology_cpus, topology, 0) == Ids{0, 1, 3});
    CHECK(ids(cgp_topology_siblings, topology, 3) == Ids{3});
    CHECK(ids(cgp_topology_siblings, topology, 2).empty());
    CHECK(Host(machine).place("job", {{.cpus = 2, .node = 0}}) == "0,3 / 0");
}

TEST_CASE("nodes may have sparse ids, and lack CPUs or memory") {
    const Machine machine({{0, {"0"}, 0}, {8, {"1"}, 512}, {252, {}, 16384}});
    machine.put("sys/devices/system/node/node8/distance", "40 10 80\n");
    machine.put("sys/devices/system/node/has_cpu", "0,8\n");
    const auto topology = read(machine);
    CHECK(ids(cgp_topology_nodes, topology) == Ids{0, 8, 252});
    CHECK(ids(cgp_topology_cpus, topology, 252).empty());
    CHECK(figure(topology, 0, CGP_TOPOLOGY_MEMORY_BYTES) == 0);
    CHECK(figure(topology, 252, CGP_TOPOLOGY_MEMORY_BYTES) == 16 * GiB);
    CHECK(figure(topology, 8, CGP_TOPOLOGY_DISTANCE, 252) == 80);
    CHECK(figure(topology, 1, CGP_TOPOLOGY_MEMORY_BYTES) == absent);
    CHECK(ids(cgp_topology_cpus, topology, 1).empty());
}

TEST_CASE("memory, swap and huge pages are known for the host and for each node") {
    const Machine machine;
    machine.put("sys/kernel/mm/hugepages/hugepages-1048576kB/nr_hugepages", "2\n");
    machine.put("sys/devices/system/node/node1/hugepages/hugepages-1048576kB/nr_hugepages", "2\n");
    const auto topology = read(machine);
    CHECK(figure(topology, CGP_NODE_ANY, CGP_TOPOLOGY_MEMORY_BYTES) == 4 * GiB);
    CHECK(figure(topology, 1, CGP_TOPOLOGY_MEMORY_BYTES) == 2 * GiB);
    CHECK(figure(topology, CGP_NODE_ANY, CGP_TOPOLOGY_SWAP_BYTES) == 512 * MiB);
    CHECK(figure(topology, 1, CGP_TOPOLOGY_SWAP_BYTES) == 256 * MiB);
    CHECK(figure(topology, CGP_NODE_ANY, CGP_TOPOLOGY_HUGE_PAGE_BYTES) == 2 * MiB);
    CHECK(figure(topology, CGP_NODE_ANY, CGP_TOPOLOGY_HUGE_PAGES) == 8);
    CHECK(figure(topology, CGP_NODE_ANY, CGP_TOPOLOGY_HUGE_PAGES_RESERVED) == 1);
    CHECK(figure(topology, 1, CGP_TOPOLOGY_HUGE_PAGES, 2 * MiB) == 4);
    CHECK(figure(topology, 1, CGP_TOPOLOGY_HUGE_PAGES_FREE) == 3);
    CHECK(figure(topology, 1, CGP_TOPOLOGY_HUGE_PAGES_RESERVED) == absent);
    CHECK(figure(topology, CGP_NODE_ANY, CGP_TOPOLOGY_HUGE_PAGES, GiB) == 2);
    CHECK(figure(topology, 1, CGP_TOPOLOGY_HUGE_PAGES, GiB) == 2);
    CHECK(figure(topology, 0, CGP_TOPOLOGY_HUGE_PAGES, GiB) == absent);
}

TEST_CASE("a kernel without NUMA has one node with everything") {
    const Machine machine;
    machine.remove("sys/devices/system/node");
    const auto topology = read(machine);
    CHECK(ids(cgp_topology_nodes, topology) == Ids{0});
    CHECK(figure(topology, 0, CGP_TOPOLOGY_CORES) == 4);
    CHECK(figure(topology, 0, CGP_TOPOLOGY_MEMORY_BYTES) == 4 * GiB);
}

TEST_CASE("a CPU that several emulated nodes list is given out once") {
    CHECK(Host(Machine({{0, {"0", "1"}, 64}, {1, {"0", "1"}, 64}})).capacity(CGP_RESOURCE_CPUS) ==
          2);
}

TEST_CASE("a sysroot that is incomplete or garbled is refused, with the file") {
    const Machine machine;
    const auto [file, text] = GENERATE(table<std::string, std::string>({
        {"proc/meminfo", ""},
        {"proc/meminfo", "MemTotal: many kB\n"},
        {"proc/meminfo", "MemTotal:"},
        {"sys/devices/system/node/node1/cpulist", "7-4\n"},
        {"sys/devices/system/cpu/online", "0-4294967295\n"},
    }));
    machine.put(file, text);
    const auto result = attempt_make<Topology>(cgp_topology_read, machine.top().c_str());
    CHECK(result == CGP_E_INVALID);
    CHECK(result.path == machine.path(file));
    CHECK(attempt_make<Topology>(cgp_topology_read, machine.path("no").c_str()) == CGP_E_INVALID);
}

TEST_CASE("without a sysroot, the topology is this host's") {
    const auto topology = make<Topology>(cgp_topology_read, nullptr);
    CHECK(figure(topology, CGP_NODE_ANY, CGP_TOPOLOGY_CPUS) ==
          static_cast<uint64_t>(::sysconf(_SC_NPROCESSORS_ONLN)));
}
