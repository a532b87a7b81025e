#include "group/watch.hpp"

#include "group/counters.hpp"
#include "group/freezer.hpp"
#include "group/members.hpp"
#include "group/oom_group.hpp"
#include "hierarchy/pressure.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <poll.h>
#include <set>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/timerfd.h>
#include <unistd.h>

namespace cgp {
namespace {

enum Id : uint64_t { timer_id, backlog_id, inotify_id, first_entry_id };
constexpr uint32_t tick_ms = 200;

Fd checked(int fd) {
    if (fd < 0)
        throw os_error(errno, "cannot make a descriptor for events");
    return Fd(fd);
}

// Whether there was anything to read.
bool drain(const Fd &fd) {
    std::array<char, 4096> buffer{};
    bool any = false;
    while (fd && ::read(fd.get(), buffer.data(), buffer.size()) > 0)
        any = true;
    return any;
}

Fd pressure_trigger(const Group &group, const cgp_watch_options &options) {
    const uint32_t window =
        options.pressure_window_usec != 0 ? options.pressure_window_usec : 2000000;
    if (options.pressure_resource > CGP_PRESSURE_IO || options.pressure_stall_usec == 0 ||
        options.pressure_stall_usec > window || window < 500000 || window > 10000000)
        throw Error(CGP_E_INVALID, "the pressure threshold is out of range",
                    "give a CGP_PRESSURE_* resource, and a stall within a window of 0.5 to 10 s");
    const Group::Cgroup *cgroup = group.cgroup(CGP_CONTROLLER_UNIFIED);
    const DirPtr dir = cgroup != nullptr ? group.dir(*cgroup) : nullptr;
    if (!dir || !group.context().may_use(CGP_FEATURE_PRESSURE) ||
        !read_pressure(*dir, options.pressure_resource))
        throw Error(CGP_E_UNSUPPORTED, "this host does not measure pressure by group",
                    "it needs cgroup v2, and on some kernels psi=1 on the command line");
    return open_pressure_trigger(*dir, options.pressure_resource, options.pressure_full != 0,
                                 options.pressure_stall_usec, window);
}

} // namespace

Watch::Watch()
    : epoll_(checked(::epoll_create1(EPOLL_CLOEXEC))),
      timer_(checked(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK))),
      backlog_(checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))), next_id_(first_entry_id) {
    listen(timer_.get(), EPOLLIN, timer_id);
    listen(backlog_.get(), EPOLLIN, backlog_id);
}

void Watch::listen(int fd, uint32_t events, uint64_t id) {
    epoll_event event{.events = events, .data = {.u64 = id}};
    if (::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) != 0)
        throw os_error(errno, "cannot watch a descriptor");
}

void Watch::subscribe(Entry &entry, uint64_t id, const cgp_watch_options &options) {
    const Group &group = *entry.group;
    // What the kernel does not announce, the timer finds.
    const auto notify = [&](Fd fd) {
        if (fd) {
            entry.notifiers.push_back(std::move(fd));
            listen(entry.notifiers.back().get(), EPOLLPRI, id);
        } else {
            entry.timed = true;
        }
    };
    if ((entry.events & CGP_EVENT_PRESSURE) != 0) {
        // The kernel serves the newer trigger first, so `pressure` is ready when the host wakes.
        entry.pressure_wakeup = pressure_trigger(group, options);
        entry.pressure = pressure_trigger(group, options);
        listen(entry.pressure_wakeup.get(), EPOLLPRI, id);
    }
    for (const Group::Cgroup &cgroup : group.cgroups())
        notify(cgroup.version().core.open_state_file(*group.dir(cgroup)));

    const Group::Cgroup *memory = group.cgroup(CGP_CONTROLLER_MEMORY);
    if ((options.events & CGP_EVENT_OOM) != 0)
        group.need(CGP_CONTROLLER_MEMORY);
    if ((entry.events & CGP_EVENT_OOM) != 0 && memory != nullptr) {
        const Version &version = memory->version();
        const DirPtr dir = group.dir(*memory);
        notify(kernel_has_total(group, Counter::oom_kills)
                   ? version.oom_kills.open_totals_file(*dir)
                   : Fd());
        if ((entry.oom_signal = version.oom_killer.open_eventfd(*dir)))
            listen(entry.oom_signal.get(), EPOLLIN, id);
    }
    if (entry.timed)
        return;

    // A control file does not wake its poller when it is removed.
    if (!inotify_ && (inotify_ = Fd(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK))))
        listen(inotify_.get(), EPOLLIN, inotify_id);
    const std::string parent(parent_of(group.dir(group.cgroups().back())->path()));
    entry.removal = ::inotify_add_watch(inotify_.get(), parent.c_str(), IN_DELETE | IN_ONLYDIR);
    entry.timed = entry.removal < 0;
}

void Watch::add(GroupPtr group, uint64_t tag, const cgp_watch_options &options) {
    if (std::any_of(entries_.begin(), entries_.end(), [&](auto &e) { return e.second.tag == tag; }))
        throw Error(CGP_E_EXISTS, fmt::format("the watch has the tag {} already", tag),
                    "remove it first, or choose another");
    group->check_exists();
    const uint64_t id = next_id_++;
    const auto position = entries_.try_emplace(id).first;
    Entry &entry = position->second;
    entry.group = std::move(group);
    entry.tag = tag;
    entry.events =
        options.events != 0 ? options.events : CGP_EVENT_OOM | CGP_EVENT_EMPTY | CGP_EVENT_FROZEN;
    try {
        subscribe(entry, id, options);
        compare(entry);
    } catch (...) {
        entry.timed = false;
        drop(position);
        throw;
    }
    if (entry.timed && timed_++ == 0)
        set_timer(tick_ms);
}

void Watch::remove(uint64_t tag) {
    const auto found = std::find_if(entries_.begin(), entries_.end(),
                                    [&](auto &e) { return e.second.tag == tag; });
    // A group that was removed has left, though the caller may not have read that yet.
    const bool queued = std::erase_if(queue_, [&](const cgp_event &e) { return e.tag == tag; }) > 0;
    if (found != entries_.end())
        drop(found);
    else if (!queued)
        throw Error(CGP_E_GONE, fmt::format("the watch has no tag {}", tag), "check the tag");
}

void Watch::drop(Entries::iterator position) {
    const Entry &entry = position->second;
    // A forked child of the host may share these, and closing alone would leave them in the set.
    const auto forget = [&](const Fd &fd) {
        ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd.get(), nullptr);
    };
    std::for_each(entry.notifiers.begin(), entry.notifiers.end(), forget);
    forget(entry.oom_signal);
    forget(entry.pressure_wakeup);
    const int removal = entry.removal;
    if (entry.timed && --timed_ == 0)
        set_timer(0);
    entries_.erase(position);
    if (removal >= 0 && std::none_of(entries_.begin(), entries_.end(),
                                     [&](auto &e) { return e.second.removal == removal; }))
        ::inotify_rm_watch(inotify_.get(), removal);
}

void Watch::set_timer(uint32_t first_ms) {
    constexpr long nanoseconds_per_ms = 1000000;
    const itimerspec timing{{0, tick_ms * nanoseconds_per_ms}, {0, first_ms * nanoseconds_per_ms}};
    ::timerfd_settime(timer_.get(), 0, &timing, nullptr);
}

void Watch::emit(const Entry &entry, uint32_t type) {
    if (((entry.events | CGP_EVENT_REMOVED) & type) == 0)
        return;
    queue_.push_back({sizeof(cgp_event), type, entry.tag, type == CGP_EVENT_OOM ? entry.kills : 0});
    ::eventfd_write(backlog_.get(), 1);
}

void Watch::compare_kills(Entry &entry) {
    Group &group = *entry.group;
    const uint64_t kills = count(group, Counter::oom_kills).value_or(0);
    // The eventfd signals before the victim is chosen, so each kill just counted has had its
    // signal.
    if (drain(entry.oom_signal)) {
        entry.kill_due = Deadline(1000);
        set_timer(10);
    }
    const bool is_new = std::exchange(entry.is_new, false);
    if (is_new)
        dismiss_earlier_kills(group, kills);
    if (kills <= entry.kills) {
        // An ancestor's limit found its victim in another group.
        if (entry.kill_due && entry.kill_due->passed())
            entry.kill_due.reset();
        return;
    }
    const uint64_t earlier = std::exchange(entry.kills, kills);
    emit(entry, CGP_EVENT_OOM);
    if (is_new)
        return;
    const OomNotice silence = entry.oom_signal ? OomNotice::none : OomNotice::unknown;
    kill_all_after_oom(group, earlier,
                       std::exchange(entry.kill_due, std::nullopt) ? OomNotice::received : silence);
}

void Watch::compare(Entry &entry) {
    Group &group = *entry.group;
    // Reading clears the mark. It comes first, so that no later change is missed.
    std::string ignored;
    for (const Fd &notifier : entry.notifiers)
        read_record(notifier.get(), ignored);
    group.check_exists();

    // Read before the kills, so that the one that emptied the group is reported first.
    const uint32_t arrivals = group.arrivals;
    const bool empty = (entry.events & CGP_EVENT_EMPTY) != 0 && !populated(group);
    if ((entry.events & CGP_EVENT_OOM) != 0)
        compare_kills(entry);
    if (empty && (!entry.empty || arrivals != entry.arrivals))
        emit(entry, CGP_EVENT_EMPTY);
    entry.empty = empty;
    entry.arrivals = arrivals;

    const bool is_frozen = (entry.events & CGP_EVENT_FROZEN) != 0 && frozen(group);
    if (is_frozen && !entry.frozen)
        emit(entry, CGP_EVENT_FROZEN);
    entry.frozen = is_frozen;

    pollfd pressure{.fd = entry.pressure.get(), .events = POLLPRI};
    if (entry.pressure && ::poll(&pressure, 1, 0) == 1 && (pressure.revents & POLLERR) == 0)
        emit(entry, CGP_EVENT_PRESSURE);
}

void Watch::examine(uint64_t id) {
    const auto position = entries_.find(id);
    if (position == entries_.end())
        return;
    Entry &entry = position->second;
    try {
        compare(entry);
    } catch (const Error &error) {
        if (!error.gone())
            throw;
        // It may have left only some of its hierarchies yet.
        if (entry.group->exists())
            return;
        if (!entry.empty)
            emit(entry, CGP_EVENT_EMPTY);
        emit(entry, CGP_EVENT_REMOVED);
        drop(position);
    }
}

void Watch::collect() {
    std::array<epoll_event, 64> ready{};
    const int found = ::epoll_wait(epoll_.get(), ready.data(), ready.size(), 0);
    if (found < 0 && errno != EINTR)
        throw os_error(errno, "cannot read events");
    std::set<uint64_t> due;
    for (int i = 0; i < found; ++i)
        due.insert(uint64_t{ready.at(i).data.u64});
    const bool tick = due.contains(timer_id) && drain(timer_);
    const bool removal = due.contains(inotify_id) && drain(inotify_);
    for (const auto &[id, entry] : entries_)
        if (entry.pressure || (tick && entry.timed) ||
            (removal && entry.removal >= 0 && !entry.group->exists()))
            due.insert(id);
    // One group's trouble must not hide the others' events.
    std::optional<Error> failure;
    for (const uint64_t id : due) {
        try {
            examine(id);
        } catch (const Error &error) {
            failure = error;
        }
    }
    if (failure)
        throw Error(*failure);
}

std::optional<cgp_event> Watch::read() {
    if (queue_.empty())
        collect();
    std::optional<cgp_event> event;
    if (!queue_.empty()) {
        event = queue_.front();
        queue_.pop_front();
    }
    if (queue_.empty())
        drain(backlog_);
    return event;
}

} // namespace cgp
