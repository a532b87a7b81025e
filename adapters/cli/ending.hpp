// The end of a group: destroying it, and saying what it used.
#pragma once

#include "common/handles.hpp"

namespace cli {

struct Ending {
    adapter::Outcome outcome; // may be null after an error
    int code = CGP_OK;
    std::string error;
};
Ending end_group(cgp_group *group, uint32_t timeout_ms);

// A line of figures, and the verdict's sentence unless it is ok.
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
    Ending end(uint32_t timeout_ms) {
        const adapter::Group group = std::move(group_);
        return end_group(group.get(), timeout_ms);
    }

private:
    adapter::Group group_;
};

} // namespace cli
