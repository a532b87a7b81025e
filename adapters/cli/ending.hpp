// The end of a group: destroying it, and saying what it used.
#pragma once

#include "common/handles.hpp"

namespace cli {

using adapter::Ending;

// A line of statistics, one for shared memory that is left, and the verdict's sentence unless it is
// ok.
std::vector<std::string> summary_lines(const cgp_outcome *outcome);

// Destroys its group at the latest when it goes out of scope.
class ScopedGroup {
public:
    explicit ScopedGroup(adapter::Group group) : group_(std::move(group)) {}
    ScopedGroup(const ScopedGroup &) = delete;
    ScopedGroup &operator=(const ScopedGroup &) = delete;
    ~ScopedGroup() {
        if (group_)
            cgp_group_destroy(group_.get(), nullptr, nullptr, nullptr);
    }

    cgp_group *get() const { return group_.get(); }
    Ending end(uint32_t timeout_ms, uint32_t max_rss_kib) {
        const adapter::Group group = std::move(group_);
        return adapter::destroy(group.get(), timeout_ms, CGP_SAMPLE_ALL, max_rss_kib);
    }

private:
    adapter::Group group_;
};

} // namespace cli
