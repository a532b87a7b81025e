// Says how this node gets its memory peaks.
#include "common/memory.hpp"
#include "doctor/finding.hpp"

#include <unistd.h>

namespace cli::doctor {

Finding judge_peaks(cgp_context *context, cgp_group *group) {
    constexpr const char *check = "memory_peaks";
    if ((cgp_context_controllers(context) & CGP_CONTROLLER_MEMORY) == 0)
        return {check, Status::skipped, "there is no memory controller"};
    try {
        adapter::call(cgp_context_check_probe, context);
        return {check, Status::ok, "exact: the BPF probe counts every page"};
    } catch (const cgp::Error &failure) {
        const std::string method =
            adapter::peak_is_sampled(group, adapter::MemoryMeasure::resident)
                ? "sampled, so a short spike can be missed: the kernel keeps no peak, and "
                : "upper bounds that include file cache: ";
        if (geteuid() != 0)
            return {check, Status::skipped, "for this user, " + method + failure.what()};
        return {check, Status::warning, method + failure.what(),
                "Jobs are confined all the same. Remove that obstacle for exact peaks."};
    }
}

} // namespace cli::doctor
