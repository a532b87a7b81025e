// The workloads through libcgroup, by its cheapest calls: no change of owner, no migration at
// removal, and single files instead of cgroup_get_cgroup, which reads them all.
#include "bench.hpp"

#include <fmt/format.h>
#include <libcgroup.h>

#include <array>
#include <unistd.h>

namespace bench {
namespace {

void check(int result) {
    if (result != 0)
        throw std::runtime_error(fmt::format("libcgroup: {}", cgroup_strerror(result)));
}

std::shared_ptr<cgroup> describe(const Setup &setup, const char *name) {
    std::shared_ptr<cgroup> group(cgroup_new_cgroup(fmt::format("{}/{}", root_name, name).c_str()),
                                  [](cgroup *done) { cgroup_free(&done); });
    for (const char *controller : setup.controllers)
        cgroup_add_controller(group.get(), controller);
    return group;
}

void life_cycle(const Setup &setup) {
    const auto job = describe(setup, "job");
    for (const ControlFile &limit : setup.limits)
        check(cgroup_add_value_string(cgroup_get_controller(job.get(), limit.controller),
                                      limit.name, limit.value));
    check(cgroup_create_cgroup(job.get(), 1));
    check(cgroup_delete_cgroup_ext(job.get(), CGFLAG_DELETE_EMPTY_ONLY));
}

void sample(const Setup &setup, const std::string &path) {
    for (const ControlFile &file : setup.samples) {
        void *handle = nullptr;
        std::array<char, 256> line{};
        check(cgroup_read_value_begin(file.controller, path.c_str(), const_cast<char *>(file.name),
                                      &handle, line.data(), line.size()));
        while (cgroup_read_value_next(&handle, line.data(), line.size()) == 0) {
        }
        cgroup_read_value_end(&handle);
    }
}

void start(const Setup &setup, cgroup *held) {
    const auto pid = static_cast<int32_t>(must(::fork(), "fork"));
    if (pid == 0) {
        if (cgroup_attach_task(held) == 0)
            ::execl(setup.program.c_str(), setup.program.c_str(), nullptr);
        ::_exit(1);
    }
    wait_for(pid);
}

} // namespace

Contender libcgroup(const Setup &setup) {
    check(cgroup_init());
    // On v2 it attaches once for each controller that it is told of, and one is enough.
    Setup attaching = setup;
    if (setup.v2)
        attaching.controllers.resize(1);
    return {[&setup] { life_cycle(setup); },
            [&setup, path = fmt::format("{}/{}", root_name, held_name)] { sample(setup, path); },
            [&setup, held = describe(attaching, held_name)] { start(setup, held.get()); }};
}

} // namespace bench
