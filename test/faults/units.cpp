// Roots that systemd gives. Each trial talks to it, so these are slow.
#include "inject.hpp"
#include "kernel/unit.hpp"

using faults::Kind;

TEST_CASE("A unit's start whose system call fails gives all controllers, or can be repeated",
          "[units]") {
    const Unit unit("service");
    auto settings = unit.root();
    settings.controllers = CGP_CONTROLLER_MEMORY | CGP_CONTROLLER_CPUSET;
    const uint32_t controllers = cgp_context_controllers(Context(settings));
    const auto verify = [&](bool) {
        const Context next(settings);
        REQUIRE(cgp_context_controllers(next) == controllers);
        REQUIRE(next.root().cgroup_path() == "/system.slice/" + unit.name);
    };
    faults::fail_each(Kind::system_calls, {[&] { shell("systemctl stop " + unit.name); },
                                           faults::open_and_close(settings, controllers), verify});
}

// There it would either leave the limit, or make groups that systemd clears at its next reload.
// The second shows only on v1, since v2 allows no groups beside the test's own process.
TEST_CASE("No fault opens an automatic root in a limited unit that is not delegated", "[units]") {
    const Kind kind = GENERATE(Kind::system_calls, Kind::allocations);
    const Unit unit("scope");
    // Stopping the unit must not end the test.
    const Finally leave([] { write_file(mount_of("systemd") + "/cgroup.procs", "0"); });
    unit.enter(false);
    unit.set("MemoryMax=500M");
    const auto settings = rooted(CGP_ROOT_AUTO, CGP_CONTEXT_TEMPORARY);
    const auto is_refused = [&] {
        cgp_context *context = nullptr;
        const int result = faults::attempt(cgp_context_open, &settings, &context);
        if (result == CGP_OK)
            std::abort();
        return result == CGP_E_NOT_DELEGATED ? CGP_OK : result;
    };
    faults::fail_each(kind, {[] {}, is_refused, [](bool) {}});
}
