// The module's arguments in a PAM stack.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace adapter::pam {

struct Options {
    std::vector<std::string> exempt_groups;
    // Empty unless an argument is wrong. The others still count, so that those who are exempt can
    // log in and mend it.
    std::string error;
};

Options read_options(std::span<const char *const> arguments);

} // namespace adapter::pam
