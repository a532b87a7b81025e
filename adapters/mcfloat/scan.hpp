// Small pieces of parsing, on views, since a scheduler's answer can be tens of megabytes.
#pragma once

#include "common/text.hpp"

namespace mcfloat {

using cgp::take_until;

// Digits only, and small enough that sums and products of two cannot overflow.
inline std::optional<int64_t> to_count(std::string_view text, int64_t max = INT32_MAX) {
    const auto number = cgp::whole_number(text);
    if (!number || *number > static_cast<uint64_t>(max))
        return std::nullopt;
    return static_cast<int64_t>(*number);
}

} // namespace mcfloat
