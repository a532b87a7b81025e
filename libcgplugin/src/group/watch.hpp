// Events of many groups behind one descriptor. A wake-up only says where to look: each event comes
// from comparing a group's state with what it was.
#pragma once

#include "group/group.hpp"

#include <deque>
#include <map>

namespace cgp {

class Watch {
public:
    Watch();

    int fd() const { return epoll_.get(); }
    void add(GroupPtr group, uint64_t tag, const cgp_watch_options &options);
    void remove(uint64_t tag);
    std::optional<cgp_event> read();

private:
    struct Entry {
        GroupPtr group;
        uint64_t tag = 0;
        uint32_t events = 0;
        std::vector<Fd> notifiers; // control files that the kernel marks when they change
        Fd oom_signal;             // the OOM killer's eventfd
        Fd pressure_wakeup;        // a PSI trigger; the caller's poll consumes its event
        Fd pressure;               // the same trigger again, which only we poll
        int removal = -1;          // the inotify watch on its parent
        bool timed = false;

        uint64_t kills = 0;
        // Set once `oom_signal` has come: how long the kill that belongs to it may take.
        std::optional<Deadline> kill_due;
        bool is_new = true;
        uint32_t arrivals = 0;
        bool empty = false;
        bool frozen = false;
    };
    using Entries = std::map<uint64_t, Entry>; // by a number that epoll carries

    void listen(int fd, uint32_t events, uint64_t id);
    void subscribe(Entry &entry, uint64_t id, const cgp_watch_options &options);
    void collect();
    void examine(uint64_t id);
    void compare(Entry &entry);
    void compare_kills(Entry &entry);
    void emit(const Entry &entry, uint32_t type);
    void drop(Entries::iterator entry);
    void set_timer(uint32_t first_ms);

    Fd epoll_;
    Fd timer_;
    Fd backlog_; // readable while events wait in the queue
    Fd inotify_;
    Entries entries_;
    uint64_t next_id_;
    size_t timed_ = 0;
    std::deque<cgp_event> queue_;
};

} // namespace cgp
