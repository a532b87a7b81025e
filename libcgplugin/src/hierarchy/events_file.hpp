// A counter in a file such as memory.events, which has a twin such as memory.events.local.
#pragma once

#include "hierarchy/version.hpp"

namespace cgp {

class EventsFile final : public EventCounter {
public:
    struct Names {
        const char *file;
        const char *local_file;    // where this exists, `file` covers the subtree
        bool Mount::*local_option; // unless the hierarchy is mounted with this
        std::string_view event_key;
        std::string_view hit_key;
        std::string_view repeat_key;
        uint64_t (*infer_repeats)(const Dir &) = nullptr; // for a kernel without that key
    };
    constexpr explicit EventsFile(Names names) : names_(names) {}

    std::optional<Count> local(const Dir &dir) const override;
    uint64_t limit_hits(const Dir &dir) const override;
    bool has_totals(const Mount &mount, const Dir &dir) const override;
    std::optional<Count> total(const Dir &dir) const override;
    std::optional<uint64_t> total_limit_hits(const std::string &directory,
                                             KeptFiles *kept) const override;
    Fd open_totals_file(const Dir &dir) const override;

    // What has happened in this very cgroup.
    std::string read_local(const Dir &dir) const;

private:
    enum class Known : uint8_t { unknown, no, yes };
    Names names_;
    mutable std::atomic<Known> has_local_file_ = Known::unknown;
};

} // namespace cgp
