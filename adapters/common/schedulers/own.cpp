// The groups that the command line makes. They take no logins: no scheduler vouches for an owner.
#include "common/proc.hpp"
#include "common/schedulers/table.hpp"
#include "common/text.hpp"

namespace adapter {
namespace {

class Run : public Scheduler {
public:
    Run() : Scheduler("run") {}

    const char *orphan_symptom(const CgroupTree & /*tree*/, const Job &job) const override {
        const auto pid = cgp::whole_number(job.id.substr(0, job.id.find('-'))).value_or(0);
        return process_name(static_cast<int32_t>(pid)).empty() ? "its cgplugin is gone" : nullptr;
    }
};

} // namespace

const Scheduler &manual_scheduler() {
    static const Scheduler scheduler("manual");
    return scheduler;
}

const Scheduler &run_scheduler() {
    static const Run scheduler;
    return scheduler;
}

} // namespace adapter
