// Opening and closing a root.
#include "inject.hpp"
#include "kernel/kernel.hpp"

using faults::Kind;

TEST_CASE("A root that meets a fault has all its controllers, or leaves nothing") {
    const Kind kind = GENERATE(Kind::system_calls, Kind::allocations);
    const Area area;
    area.prepare();
    const std::string path = area.path() + "/above/root";
    auto settings = rooted_at(path, CGP_CONTEXT_CREATE | CGP_CONTEXT_TEMPORARY);
    settings.controllers = CGP_CONTROLLER_MEMORY | CGP_CONTROLLER_CPUSET;
    const uint32_t controllers = cgp_context_controllers(Context(settings));
    faults::fail_each(kind, {[] {}, faults::open_and_close(settings, controllers),
                             [&](bool succeeded) {
                                 // What a close could not remove, the next one does.
                                 if (succeeded)
                                     const Context next(settings);
                                 REQUIRE_THAT(area.content(), Catch::Matchers::Equals(Names{}));
                             }});
}
