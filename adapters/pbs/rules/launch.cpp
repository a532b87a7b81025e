#include "rules/launch.hpp"

#include "common/handles.hpp"
#include "rules/share.hpp"

#include <fmt/core.h>

namespace pbs {
namespace {

constexpr uint64_t min_address_space = 64 << 20; // pbs_python needs 20 MB to start
constexpr uint64_t min_file_size = 1 << 20;      // the event, with the environment, is a file

[[noreturn]] void refuse(std::string_view resource, std::string_view amount,
                         std::string_view least) {
    throw UnfitJob(fmt::format("{} of {} is too little for the hook that confines the job, which "
                               "runs under that limit: request {} or more",
                               resource, amount, least));
}

void require_size(std::string_view resource, uint64_t bytes, uint64_t least) {
    if (bytes < least)
        refuse(resource, adapter::size_text(bytes), fmt::format("{}mb", least >> 20U));
}

} // namespace

void require_room_for_launch(const LaunchLimits &limits) {
    if (limits.vmem > 0)
        require_size("vmem", limits.vmem, min_address_space);
    if (limits.pvmem > 0)
        require_size("pvmem", limits.pvmem, min_address_space);
    if (limits.file)
        require_size("file", *limits.file, min_file_size);
    // A large environment makes the hook as slow as the user likes, so the alarm, at which mom
    // refuses the job, must come first.
    if (limits.cpu_seconds > 0 && limits.cpu_seconds <= limits.alarm_seconds)
        refuse("cput or pcput", fmt::format("{} s", limits.cpu_seconds),
               fmt::format("{} s", limits.alarm_seconds + 1));
}

} // namespace pbs
