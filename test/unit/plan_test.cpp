// A limit is enforced or refused, whatever a controller forgets.
#include "catch.hpp"

#include "hierarchy/plan.hpp"

using namespace cgp;

TEST_CASE("a limit that no controller takes is refused") {
    Limits limits;
    limits.set(CGP_LIMIT_MEMORY_MAX_BYTES, 0, 64 * MiB);
    limits.set(CGP_LIMIT_SWAP_MAX_BYTES, 0, 0);
    limits.set(CGP_LIMIT_MEMORY_HIGH_BYTES, 0, CGP_UNLIMITED);
    Plan plan(limits, 0, true, 0);
    CHECK(plan.take(CGP_LIMIT_MEMORY_MAX_BYTES) == 64 * MiB);
    CHECK_THROWS_WITH(plan.refuse_untaken(CGP_CONTROLLER_MEMORY),
                      StartsWith("cannot enforce swap_max_bytes"));
    CHECK_NOTHROW(plan.refuse_untaken(CGP_CONTROLLER_CPU));
    CHECK_NOTHROW(
        Plan(limits, CGP_APPLY_BEST_EFFORT, true, 0).refuse_untaken(CGP_CONTROLLER_MEMORY));

    // Lifting a limit that cannot be set asks for nothing.
    CHECK(plan.take(CGP_LIMIT_SWAP_MAX_BYTES) == 0U);
    CHECK_NOTHROW(plan.refuse_untaken(CGP_CONTROLLER_MEMORY));
}
