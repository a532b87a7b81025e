#include "group/watch.hpp"

#include "api/handles.hpp"

using namespace cgp;
using namespace cgp::api;

struct cgp_watch {
    Watch watch;
};

int cgp_watch_new(cgp_watch **watch, cgp_error **error) {
    return produce(watch, error, [] { return Watch(); });
}

void cgp_watch_free(cgp_watch *watch) {
    delete watch;
}

int cgp_watch_fd(const cgp_watch *watch) {
    return watch != nullptr ? watch->watch.fd() : CGP_E_INVALID;
}

int cgp_watch_add(cgp_watch *watch, cgp_group *group, uint64_t tag,
                  const cgp_watch_options *options, cgp_error **error) {
    return guard(error, [&] {
        const auto given = read_options(options);
        known_bits(given.events, CGP_EVENT_REMOVED, "the events");
        need(watch, "the watch").watch.add(need(group, "the group").group, tag, given);
    });
}

int cgp_watch_remove(cgp_watch *watch, uint64_t tag, cgp_error **error) {
    return guard(error, [&] { need(watch, "the watch").watch.remove(tag); });
}

int cgp_watch_read(cgp_watch *watch, cgp_event *event, cgp_error **error) {
    std::optional<cgp_event> next;
    const int result = guard(error, [&] {
        if (need(event, "the event").size < sizeof(cgp_event))
            throw invalid("the event's size", std::to_string(event->size), "is too small",
                          "set `size` to the struct's sizeof");
        next = need(watch, "the watch").watch.read();
    });
    if (!next)
        return result != CGP_OK ? result : CGP_E_ABSENT;
    next->size = event->size;
    *event = *next;
    return CGP_OK;
}
