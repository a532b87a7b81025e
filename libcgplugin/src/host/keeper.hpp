// A sleeping process that keeps a systemd scope active, and is not the caller's child.
#pragma once

#include "base/fd.hpp"

#include <cstdint>
#include <string>

namespace cgp {

// It ends with this object unless released.
class Keeper {
public:
    explicit Keeper(std::string_view unit);
    int32_t pid() const { return pid_; }
    void release();

private:
    Fd channel_;
    int32_t pid_ = 0;
};

// The path of one of coreutils' programs.
std::string coreutils_program(const char *name);

} // namespace cgp
