#include "slurm/oom_watch.hpp"

#include "slurm/background.hpp"

#include <array>
#include <cerrno>
#include <poll.h>
#include <sys/eventfd.h>

namespace adapter::slurm {

OomWatch::OomWatch(cgp_group *group)
    : watch_(make<Watch>(cgp_watch_new)), stop_(::eventfd(0, EFD_CLOEXEC)) {
    if (!stop_)
        throw cgp::file_error(errno, "make", "an eventfd");
    auto how = options<cgp_watch_options>();
    how.events = CGP_EVENT_OOM;
    call(cgp_watch_add, watch_.get(), group, uint64_t{0}, &how);
    reader_ = in_background("watch the step for OOM kills", [this] { read_until_stopped(); });
}

OomWatch::~OomWatch() {
    ::eventfd_write(stop_.get(), 1);
    reader_.join();
}

void OomWatch::read_until_stopped() {
    std::array<pollfd, 2> sources{{{stop_.get(), POLLIN}, {cgp_watch_fd(watch_.get()), POLLIN}}};
    while (sources[0].revents == 0) {
        if (::poll(sources.data(), sources.size(), -1) < 0 && errno != EINTR)
            throw cgp::file_error(errno, "poll", "the watch");
        auto event = options<cgp_event>();
        // A failed read is tried again at the next wake-up.
        while (cgp_watch_read(watch_.get(), &event, nullptr) == CGP_OK) {
        }
    }
}

} // namespace adapter::slurm
