// The ordered writes that a change of limits needs. Backends add to it; nothing is written until
// all of them have agreed.
#pragma once

#include "model/limits.hpp"
#include "sys/dir.hpp"

namespace cgp {

class Plan {
public:
    struct Write {
        uint32_t key = 0;
        DirPtr dir;
        std::string file;
        std::string value;
        const char *advice = nullptr;    // if the kernel refuses the value
        std::optional<std::string> undo; // where the file's content is not a valid command
        bool note = false;               // `file` names a note
    };

    // A `fresh` group is removed after a failure, so it needs no checks ahead and no undoing.
    Plan(uint32_t flags, bool fresh, uint32_t masked_features)
        : flags_(flags), fresh_(fresh), masked_(masked_features) {
        writes_.reserve(8);
    }

    bool fresh() const { return fresh_; }
    bool may_use(uint32_t feature) const { return (masked_ & feature) == 0; }

    void add(Write write);
    // The common case: one limit, if it is set, to one file.
    void add(const Limits &limits, uint32_t key, const DirPtr &dir, const char *file,
             const char *unlimited, const char *advice = nullptr);
    // Throws, unless the caller asked for best effort.
    void unsupported(uint32_t key, std::string_view why, std::string advice) const;
    // For a swap limit that cannot be written. Without swap it holds anyway.
    void no_swap_limit(uint64_t value, std::string_view why, std::string advice) const;
    void no_swap_accounting(uint64_t value) const;

    // `make_room` is asked when a memory limit is refused as too low; true means try again.
    void commit(const std::function<bool()> &make_room) const;

private:
    void perform(const Write &write, const std::function<bool()> &make_room) const;
    void missing(const Write &write) const;

    uint32_t flags_;
    bool fresh_;
    uint32_t masked_;
    std::vector<Write> writes_;
};

std::string limit_text(uint64_t value, const char *unlimited);

} // namespace cgp
