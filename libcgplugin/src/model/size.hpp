// Sizes as people write and read them. Units are binary.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace cgp {

constexpr uint64_t KiB = 1024;
constexpr uint64_t MiB = 1024 * KiB;
constexpr uint64_t GiB = 1024 * MiB;

uint64_t parse_size(std::string_view text);
std::string format_size(uint64_t bytes);

} // namespace cgp
