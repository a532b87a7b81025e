#include "node.hpp"

TEST_CASE("by default a CPU is a core's lowest thread, on the node with the most free") {
    const Host host{Machine()};
    CHECK(host.capacity(CGP_RESOURCE_CPUS) == 4);
    CHECK(host.place("a", {{1, 256 * MiB}}) == "0 / 0");
    CHECK(host.place("b", {{2, 300 * MiB}}) == "4,6 / 1");
    CHECK(host.place("c", {{1, 200 * MiB}}) == "2 / 0");
    const auto full = host.try_place("d", {{1}});
    CHECK(full == CGP_E_BUSY);
    CHECK_THAT(full.message, ContainsSubstring("CPUs: it needs 1, and can have 0"));
    CHECK(host.release("b") == CGP_OK);
    CHECK(host.place("d", {{1}}) == "4 / 1");
}

TEST_CASE("the order of nodes decides where the second and third jobs go") {
    const auto [order, second, third] = GENERATE(table<uint32_t, std::string, std::string>({
        {CGP_ORDER_MOST_FREE, "2 / 0", "3 / 0"},
        {CGP_ORDER_LEAST_FREE, "9 / 1", "0 / 0"},
        {CGP_ORDER_FEWEST_HOLDERS, "8 / 1", "1 / 0"},
        {CGP_ORDER_ID, "1 / 0", "2 / 0"},
    }));
    Host host{Machine({{0, {"0", "1", "2", "3", "4", "5"}, 64}, {1, {"8", "9"}, 64}})};
    host.rules.order = order;
    host.place("a", {{order == CGP_ORDER_MOST_FREE ? 2U : 1U}});
    CHECK(host.place("b", {{1}}) == second);
    CHECK(host.place("c", {{1}}) == third);
}

TEST_CASE("threads are given singly, those of free cores first, or as whole cores") {
    Host host{Machine()};
    SECTION("singly") {
        host.rules.threads = CGP_THREADS_EACH;
        CHECK(host.capacity(CGP_RESOURCE_CPUS) == 8);
        CHECK(host.place("a", {{1}}) == "0 / 0");
        CHECK(host.place("b", {{3}}) == "4-6 / 1");
        CHECK(host.place("c", {{2}}) == "2-3 / 0");
        CHECK(host.place("d", {{2}}) == "1,7 / 0-1");
    }
    SECTION("as cores") {
        host.rules.threads = CGP_THREADS_CORE;
        CHECK(host.place("a", {{1}}) == "0-1 / 0");
        CHECK(host.place("b", {{2}}) == "4-7 / 1");
        CHECK(cgp_placement_amount(host.get("b").get(), CGP_RESOURCE_CPUS) == 4);
    }
}

TEST_CASE("excluded CPUs and those outside the parent's are never given") {
    Host host{Machine()};
    host.rules.excluded_cpus = "0,3";
    host.rules.cpus = "0-5";
    host.rules.mems = "1";
    CHECK(host.capacity(CGP_RESOURCE_CPUS) == 2);
    CHECK(host.capacity(CGP_RESOURCE_CPUS, 1) == 1);
    CHECK(host.place("a", {{2}}) == "2,4 / 1");
    host.rules.excluded_cpus = "0-7";
    CHECK(host.try_place("b", {}) == CGP_E_INVALID);
}

TEST_CASE("a job that fits no node spans as few as it needs") {
    const Host host{Machine({{0, {"0", "1"}, 1024}, {1, {"2", "3"}, 1024}, {2, {"4"}, 1024}})};
    CHECK(host.place("a", {{3}}) == "0-2 / 0-1");
}

TEST_CASE("memory steers a job, widens its memory nodes, and never refuses it") {
    const Machine machine({{0, {"0", "1"}, 1024}, {1, {"2"}, 2048}, {2, {"3"}, 1024}});
    machine.put("sys/devices/system/node/node1/distance", "30 10 12\n");
    Host host(machine);
    SECTION("to the node that has room") {
        host.rules.node_reserve_bytes = 100 * MiB;
        CHECK(host.place("a", {{1, 1000 * MiB}}) == "2 / 1");
    }
    SECTION("over the nearest nodes, which then count it") {
        host.place("small", {{.cpus = 2, .node = 0}});
        CHECK(host.place("a", {{1, 2560 * MiB}}) == "2 / 1-2");
        CHECK(host.place("b", {{1, 600 * MiB}}) == "3 / 0,2");
    }
    SECTION("over all") {
        CHECK(host.place("a", {{1, 64 * GiB}}) == "0 / 0-2");
        CHECK(cgp_placement_amount(host.get("a").get(), CGP_RESOURCE_MEMORY_BYTES) == 64 * GiB);
    }
    SECTION("or is not fenced") {
        host.rules.flags = CGP_PLACE_ALL_MEMS;
        CHECK(host.place("a", {{1, MiB}}) == "0 / 0-2");
    }
}

TEST_CASE("CPUs without memory use the nearest, and memory without CPUs is open to all") {
    const Machine machine({{0, {"0"}, 64}, {2, {"1"}, 0}, {4, {"2"}, 64}, {255, {}, 64}});
    machine.put("sys/devices/system/node/node2/distance", "32 10 16 80\n");
    CHECK(Host(machine).place("a", {{.cpus = 1, .memory = MiB, .node = 2}}) == "1 / 4,255");
}

TEST_CASE("parts that name a node are placed there or not at all") {
    const Host host{Machine()};
    CHECK(host.place("a", {{.cpus = 1, .node = 1}, {.cpus = 1, .node = 1}}) == "4,6 / 1");
    CHECK(host.try_place("b", {{.cpus = 1, .node = 1}}) == CGP_E_BUSY);
    CHECK(host.try_place("b", {{.cpus = 3, .node = 0}}) == CGP_E_INVALID);
    CHECK(host.try_place("b", {{.cpus = 1, .node = 2}}) == CGP_E_INVALID);
    CHECK(host.place("b", {{.cpus = 1, .node = 0}, {.memory = MiB, .node = 1}}) == "0 / 0-1");
}

TEST_CASE("a job with zero CPUs shares them all and holds none") {
    Host host{Machine()};
    host.rules.excluded_cpus = "1";
    CHECK(host.place("idle", {{0, 100 * MiB}}) == "0,2-7 / 0-1");
    CHECK(cgp_placement_amount(host.get("idle").get(), CGP_RESOURCE_CPUS) == 0);
    CHECK(host.place("all", {{4}}) == "0,2,4,6 / 0-1");
    CHECK(host.place("another", {}) == "0,2-7 / 0-1");
}

TEST_CASE("GPUs are exclusive, and a job's CPUs are near its GPUs") {
    const Machine machine;
    machine.add_nvidia({{0, 1}, {1, 0}, {2, 1}});
    const Host host(machine);
    CHECK(host.capacity(CGP_RESOURCE_GPUS, 1) == 2);
    SECTION("on one node") {
        CHECK(host.place("a", {{.cpus = 1, .gpus = 2}}) == "4 / 1 GPU-0 GPU-2");
        CHECK(host.place("b", {{.cpus = 1, .gpus = 1}}) == "0 / 0 GPU-1");
        CHECK(host.try_place("c", {{.cpus = 1, .gpus = 1}}) == CGP_E_BUSY);
        CHECK(host.try_place("c", {{.cpus = 1, .gpus = 4}}) == CGP_E_INVALID);
    }
    SECTION("on each of several") {
        CHECK(host.place("a", {{.cpus = 3, .gpus = 3}}) == "0,4,6 / 0-1 GPU-0 GPU-2 GPU-1");
    }
}

TEST_CASE("a GPU stays taken when it turns into MIG instances under its job") {
    const Machine machine;
    machine.add_nvidia({{0}});
    Host host(machine);
    host.place("a", {{.gpus = 1}});
    machine.add_nvidia({{0, 0, true, {{1, 0}, {2, 0}}}});
    host.accelerators = discover(machine);
    host.rules.accelerators = host.accelerators.get();
    CHECK(host.try_place("b", {{.gpus = 1}}) == CGP_E_BUSY);
}

TEST_CASE("a resized job keeps what it can, and a refused resize changes nothing") {
    const Machine machine;
    machine.add_nvidia({{0, 0}, {1, 0}, {2, 1}});
    const Host host(machine);
    host.place("first", {{.cpus = 1, .gpus = 2}});
    CHECK(host.place("job", {{.cpus = 1, .gpus = 1}}) == "4 / 1 GPU-2");
    CHECK(host.try_resize("job", {{.cpus = 4}}) == CGP_E_BUSY);
    CHECK(host.release("first") == CGP_OK);
    CHECK(host.resize("job", {{.cpus = 2, .gpus = 1}}) == "4,6 / 1 GPU-2");
    CHECK(host.resize("job", {{.cpus = 2, .gpus = 2}}) == "4,6 / 0-1 GPU-2 GPU-0");
    CHECK(host.resize("job", {{.cpus = 1}}) == "4 / 1");
    CHECK(host.place("next", {{.cpus = 3, .gpus = 3}}) == "0,2,6 / 0-1 GPU-0 GPU-1 GPU-2");
    CHECK(host.try_resize("unknown", {}) == CGP_E_GONE);
}

TEST_CASE("a resumed job never shares CPUs with a newer one") {
    const Host host{Machine()};
    CHECK(host.place("old", {{2}}) == "0,2 / 0");
    host.suspend("old");
    CHECK(cgp_placement_state(host.get("old").get()) == CGP_PLACEMENT_SUSPENDED);
    SECTION("it gets its own back") {
        CHECK(host.resume("old") == "0,2 / 0");
        CHECK(host.resume("old") == "0,2 / 0");
    }
    SECTION("or others") {
        CHECK(host.place("new", {{1}}) == "0 / 0");
        CHECK(host.resume("old") == "4,6 / 0-1");
    }
    SECTION("or it waits") {
        host.place("new", {{3}});
        CHECK(host.try_resume("old") == CGP_E_BUSY);
        CHECK(cgp_placement_state(host.get("old").get()) == CGP_PLACEMENT_SUSPENDED);
        CHECK(host.release("new") == CGP_OK);
        CHECK(host.resume("old") == "0,2 / 0");
    }
    CHECK(cgp_placement_state(host.get("old").get()) == CGP_PLACEMENT_ACTIVE);
}

TEST_CASE("a suspended job keeps its GPU unless it lends it, and resumes with no other") {
    const Machine machine;
    machine.add_nvidia({{0}, {1}});
    const Host host(machine);
    host.place("old", {{.cpus = 1, .gpus = 1}});
    host.suspend("old");
    CHECK(host.try_place("new", {{.gpus = 2}}) == CGP_E_BUSY);
    host.suspend("old", CGP_SUSPEND_LEND_ACCELERATORS);
    CHECK(host.place("first", {{.cpus = 1, .gpus = 1}}) == "0 / 0 GPU-1");
    CHECK(host.place("new", {{.cpus = 1, .gpus = 1}}) == "2 / 0 GPU-0");
    const auto refused = host.try_resume("old");
    CHECK(refused == CGP_E_BUSY);
    CHECK_THAT(refused.message, ContainsSubstring("\"new\" holds its accelerator GPU-0"));
    host.resize("new", {{.cpus = 1}});
    CHECK(host.resume("old") == "4 / 0-1 GPU-0");
}

TEST_CASE("a dry run answers as the real one will, and reserves nothing") {
    Host host{Machine()};
    host.rules.flags = CGP_PLACE_DRY_RUN;
    const std::string answer = host.place("job", {{3}});
    CHECK(host.names().empty());
    host.rules.flags = 0;
    CHECK(host.place("job", {{3}}) == answer);
}

TEST_CASE("bad names, amounts and options are refused") {
    Host host{Machine()};
    host.place("123[4].srv.example.org", {{1}});
    CHECK(host.try_place("123[4].srv.example.org", {{1}}) == CGP_E_EXISTS);
    for (const char *name : {"", "..", "a/b", "a\nb"})
        CHECK(host.try_place(name, {{1}}) == CGP_E_INVALID);
    CHECK_THROWS_WITH(host.place("job", {{UINT64_MAX}}), ContainsSubstring("too large"));
    CHECK_THROWS_WITH(host.place("job", {{0, INT64_MAX}, {0, 1, 0, 0, 1}}),
                      ContainsSubstring("too large"));
    CHECK_THROWS_WITH(host.place("job", {{.node = -2}}), ContainsSubstring("CGP_NODE_ANY"));
    CHECK_THROWS_WITH(host.capacity(99), ContainsSubstring("CGP_RESOURCE_"));
    for (uint32_t *field : {&host.rules.flags, &host.rules.threads, &host.rules.order}) {
        *field = 64;
        CHECK(host.try_place("job", {{1}}) == CGP_E_INVALID);
        *field = 0;
    }
    CHECK(attempt(cgp_ledger_place, nullptr, "job", nullptr, nullptr, nullptr) == CGP_E_INVALID);
    CHECK(host.names() == Names{"123[4].srv.example.org"});
}
