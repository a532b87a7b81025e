// The ordered writes that a change of limits needs. Controllers add to it; nothing is written until
// all of them have agreed.
#pragma once

#include "hierarchy/dir.hpp"
#include "hierarchy/kept_files.hpp"
#include "model/limits.hpp"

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
        bool xattr = false;              // `file` names an extended attribute
        std::function<void()> if_busy;   // clears the way after EBUSY, for one more try
        Fd opened;                       // by `add`, for the first few
    };

    // A `fresh` group is removed after a failure, so it needs no checks ahead and no undoing.
    // `parents_files` may be given where the group's parent is the root.
    Plan(const Limits &limits, uint32_t flags, bool fresh, uint32_t masked_features,
         KeptFiles *parents_files = nullptr)
        : limits_(limits), flags_(flags), fresh_(fresh), masked_(masked_features),
          parents_files_(parents_files) {
        writes_.reserve(limits.entries().size());
    }

    bool fresh() const { return fresh_; }
    bool may_use(uint32_t feature) const { return (masked_ & feature) == 0; }
    // Empty if the parent of `dir` has no such file.
    std::string read_parent(const Dir &dir, const char *file) const;

    // The only way to a limit. Whoever takes one must enforce it or call `unsupported`.
    std::optional<uint64_t> take(uint32_t key);
    // The same for a list, or for a key with a value for each disk or page size.
    std::vector<Limits::Entry> take_entries(uint32_t key);
    // Calls `unsupported` for each limit of this controller that nobody has taken.
    void refuse_untaken(uint32_t controller) const;

    void add(Write write);
    // The common case: takes one limit and, if it is set, writes it to one file.
    void add(uint32_t key, const DirPtr &dir, const char *file, const char *unlimited,
             const char *advice = nullptr);
    // Throws, unless the caller asked for best effort.
    void unsupported(uint32_t key, std::string_view why, std::string advice) const;
    // For a swap limit that cannot be written. Without swap it holds anyway.
    void no_swap_limit(uint64_t value, std::string_view why, std::string advice) const;
    void no_swap_accounting(uint64_t value) const;

    // `free_memory` is asked when a memory limit is refused as too low; true means try again.
    void commit(const std::function<bool()> &free_memory) const;

private:
    void perform(const Write &write, const std::function<bool()> &free_memory) const;
    void missing(const Write &write) const;

    const Limits &limits_;
    LimitKeys taken_;
    uint32_t flags_;
    bool fresh_;
    uint32_t masked_;
    KeptFiles *parents_files_;
    std::vector<Write> writes_;
};

std::string limit_text(uint64_t value, const char *unlimited);

} // namespace cgp
