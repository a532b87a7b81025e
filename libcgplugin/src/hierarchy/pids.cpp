// The pids controller, which has the same files on v1 and v2.
#include "hierarchy/events_file.hpp"
#include "hierarchy/shared.hpp"

namespace cgp {
namespace {

const NewerFile peak("pids.peak", "pids.current");

class PidsController final : public Controller {
public:
    uint32_t id() const override { return CGP_CONTROLLER_PIDS; }

    void plan(const DirPtr &dir, Plan &plan) const override {
        plan.add(CGP_LIMIT_PIDS_MAX, dir, "pids.max", "max");
    }

    void read_limits(const LimitReader &read) const override {
        read.limit(CGP_LIMIT_PIDS_MAX, "pids.max");
    }

    void sample(Source &source, Sample &sample) const override {
        if (!sample.wants_kind(CGP_SAMPLE_PIDS))
            return;
        sample.set(CGP_STAT_PIDS, source.number("pids.current"));
        if (sample.wants({CGP_STAT_PIDS_PEAK}) && source.may_use(CGP_FEATURE_PIDS_PEAK))
            sample.set(CGP_STAT_PIDS_PEAK, peak.number(source));
        sample.set(CGP_STAT_FORKS_REFUSED, field(source.read("pids.events"), "max"));
    }

    uint32_t features(const Dir &dir) const override {
        return feature_if(dir.has("pids.peak"), CGP_FEATURE_PIDS_PEAK);
    }
};

const PidsController controller;
const EventsFile events({.file = "pids.events",
                         .local_file = "pids.events.local",
                         .local_option = &Mount::pids_localevents,
                         .event_key = "max",
                         .hit_key = "max"});

} // namespace

const Controller &pids_controller = controller;
const EventCounter &pids_events = events;

} // namespace cgp
