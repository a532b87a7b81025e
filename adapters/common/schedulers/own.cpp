#include "common/schedulers/own.hpp"

#include "common/proc.hpp"
#include "common/text.hpp"

namespace adapter {
namespace {

constexpr std::string_view run_prefix = "cgplugin-run-";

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

std::string run_group_name(int pid, unsigned attempt) {
    return std::string(run_prefix) + std::to_string(pid) +
           (attempt == 0 ? "" : "-" + std::to_string(attempt));
}

bool is_run_group_name(std::string_view name) {
    if (!name.starts_with(run_prefix))
        return false;
    name.remove_prefix(run_prefix.size());
    const size_t dash = name.find('-');
    return cgp::whole_number(name.substr(0, dash)) &&
           (dash == std::string_view::npos || cgp::whole_number(name.substr(dash + 1)));
}

} // namespace adapter
