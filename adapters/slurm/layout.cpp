#include "slurm/layout.hpp"

#include "common/text.hpp"

#include <cgplugin/cgplugin.h>
#include <fmt/format.h>

namespace adapter::slurm {
namespace {

// systemd nests slices by their names: a-b.slice lies in a.slice.
std::string slice_path(std::string_view slice) {
    if (slice == "-.slice")
        return "";
    std::string path;
    for (size_t dash = slice.find('-'); dash != std::string_view::npos;
         dash = slice.find('-', dash + 1))
        path += fmt::format("/{}.slice", slice.substr(0, dash));
    return fmt::format("{}/{}", path, slice);
}

} // namespace

std::string scope_unit(const Site &site) {
    return (site.several_slurmds ? site.node_name + "_" : "") + "slurmstepd.scope";
}

std::string scope_path(const Site &site, std::string_view init_cgroup) {
    const std::string scope = fmt::format("{}/{}", slice_path(site.slice), scope_unit(site));
    // Process 1 may be a slurmd that has moved into the scope.
    size_t top = init_cgroup.find(scope + "/");
    if (top == std::string_view::npos)
        top = init_cgroup.rfind('/');
    return std::string(init_cgroup.substr(0, top)) + scope;
}

std::string v1_root_path(const Site &site) {
    return site.several_slurmds ? "/slurm_" + site.node_name : "/slurm";
}

bool is_slurmd_unit(std::string_view unit) {
    return unit.substr(0, unit.find_first_of(".@-_")) == "slurmd";
}

std::vector<std::string> job_levels(const StepId &id, bool v2) {
    if (v2)
        return {id.job_group};
    return {fmt::format("uid_{}", id.uid), id.job_group};
}

std::string job_path(const StepId &id, bool v2) {
    const auto levels = job_levels(id, v2);
    return v2 ? levels.front() : levels.front() + "/" + levels.back();
}

std::string step_group(const StepId &id) {
    return "step_" + id.step;
}

std::string display_name(const StepId &id) {
    return fmt::format("{}.{}", id.job_id, id.step);
}

uint32_t extra_controllers(std::string_view list) {
    uint32_t result = 0;
    while (!list.empty()) {
        const std::string_view word = cgp::trim(cgp::take_until(list, ','));
        for (const uint32_t controller :
             {CGP_CONTROLLER_IO, CGP_CONTROLLER_PIDS, CGP_CONTROLLER_HUGETLB, CGP_CONTROLLER_RDMA,
              CGP_CONTROLLER_MISC})
            if (cgp::equal_ignoring_case(word, "all") ||
                cgp::equal_ignoring_case(word, cgp_controller_name(controller)))
                result |= controller;
    }
    return result;
}

} // namespace adapter::slurm
