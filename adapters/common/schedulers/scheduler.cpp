#include "common/schedulers/scheduler.hpp"

namespace adapter {

JobVerdict Scheduler::verdict(const CgroupTree & /*tree*/, const Job & /*job*/,
                              cgp_group *group) const {
    return library_verdict(group);
}

} // namespace adapter
