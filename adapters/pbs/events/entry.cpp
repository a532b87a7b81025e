// The library's one function, which the hook file calls through ctypes.
#include "base/files.hpp"
#include "common/text.hpp"
#include "events/handlers.hpp"
#include "events/shared_memory.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace pbs {
namespace {

struct Handler {
    std::string_view type;
    void (*handle)(const Event &, Reply &);
    bool has_job;
};

constexpr std::array<Handler, 11> handlers{{
    {"startup", on_startup, false},
    {"periodic", on_periodic, false},
    {"begin", on_begin, true},
    {"launch", on_launch, true},
    {"attach", on_attach, true},
    {"resize", on_resize, true},
    {"postsuspend", on_postsuspend, true},
    {"preresume", on_preresume, true},
    {"epilogue", on_epilogue, true},
    {"end", on_end, true},
    {"abort", on_end, true},
}};

void dispatch(const Event &event, Reply &reply) {
    const auto *handler = std::find_if(handlers.begin(), handlers.end(),
                                       [&](const Handler &h) { return h.type == event.type; });
    if (handler == handlers.end())
        throw cgp::Error(CGP_E_UNSUPPORTED,
                         fmt::format("there is no event \"{}\"", cgp::printable(event.type)));
    if (handler->has_job && !is_job_id(event.job))
        throw UnfitJob(fmt::format("\"{}\" is not a job id", cgp::printable(event.job)));
    handler->handle(event, reply);
}

// A job that is to blame for a failure must not take one host after another offline, so the host
// is blamed only if a trial job fails too. After a timeout the hook's alarm leaves no time for one.
void reject(const Event &event, const std::exception &failure, Reply &reply) {
    const bool starts_jobs = event.type == "startup" || event.type == "periodic" ||
                             event.type == "begin" || event.type == "launch";
    const auto *known = dynamic_cast<const cgp::Error *>(&failure);
    if (starts_jobs && known && known->code() == CGP_E_TIMED_OUT) {
        reply.reject(Fault::host, failure.what());
        return;
    }
    try {
        // On a full host leftovers would fail the trial, whatever went wrong with this event.
        const bool leftovers = dynamic_cast<const HeldByLeftovers *>(&failure) != nullptr;
        if (starts_jobs)
            check_host(event, leftovers ? Leftovers::heed : Leftovers::ignore);
        reply.reject(Fault::none, failure.what());
    } catch (const std::exception &fault) {
        reply.reject(Fault::host, fault.what());
    }
}

Reply answer(std::string_view request) {
    Reply reply;
    std::optional<Event> event;
    try {
        event = parse_event(request);
        dispatch(*event, reply);
        reply.accept();
    } catch (const UnfitJob &unfit) {
        reply.reject(Fault::job, unfit.what());
    } catch (const std::exception &failure) {
        if (event)
            reject(*event, failure, reply);
        else
            reply.reject(Fault::host, failure.what());
    }
    return reply;
}

} // namespace
} // namespace pbs

// Handles the event and writes the reply to `reply_fd`, both as in message.hpp. Returns 0, or -1
// if there is no whole reply. The size is an int, since ctypes passes a plain number as one.
extern "C" __attribute__((visibility("default"))) int cgp_pbs_event(const char *event, int size,
                                                                    int reply_fd) noexcept {
    try {
        cgp::write_all(reply_fd, pbs::answer({event, static_cast<size_t>(size)}).bytes(),
                       "the reply");
        return 0;
    } catch (...) {
        return -1;
    }
}
