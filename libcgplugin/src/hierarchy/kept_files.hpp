// Descriptors that stay open between calls, within a budget, since the host daemon needs its own.
#pragma once

#include "base/fd.hpp"

#include <atomic>
#include <cstdint>
#include <map>
#include <set>

namespace cgp {

class DescriptorBudget {
public:
    explicit DescriptorBudget(uint32_t most) : most_(most) {}

    // Claims one descriptor, if less than 1/`share` of the budget is in use.
    bool claim(uint32_t share = 1) {
        if (used_++ < most_ / share)
            return true;
        --used_;
        return false;
    }
    void release(uint32_t count) { used_ -= count; }

private:
    uint32_t most_;
    std::atomic<uint32_t> used_ = 0;
};

// The control files at and above a root that are read each time a group is made. The root's lock
// guards it.
class KeptFiles {
public:
    explicit KeptFiles(DescriptorBudget &budget) : budget_(budget) {}
    // Empty if there is no such file.
    std::string read(const std::string &path);
    // The same, but a file that was missing once is not looked for again.
    std::string read_unless_missed(const std::string &path);

private:
    DescriptorBudget &budget_;
    std::map<std::string, Fd> files_;
    std::set<std::string> missed_;
};

} // namespace cgp
