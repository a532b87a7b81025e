// The library's one function, which the hook file calls through ctypes.
#include "common/files.hpp"
#include "common/text.hpp"
#include "events/handlers.hpp"

#include <fmt/core.h>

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
        throw adapter::Failure(CGP_E_UNSUPPORTED, fmt::format("there is no event \"{}\"",
                                                              adapter::printable(event.type)));
    if (handler->has_job && !is_job_id(event.job))
        throw UnfitJob(fmt::format("\"{}\" is not a job id", adapter::printable(event.job)));
    handler->handle(event, reply);
}

Reply answer(std::string_view request) {
    Reply reply;
    try {
        dispatch(parse_event(request), reply);
        reply.accept();
    } catch (const UnfitJob &unfit) {
        reply.reject(true, unfit.what());
    } catch (const std::exception &failure) {
        reply.reject(false, failure.what());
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
        adapter::write_all(reply_fd, pbs::answer({event, static_cast<size_t>(size)}).bytes(),
                           "the reply");
        return 0;
    } catch (...) {
        return -1;
    }
}
