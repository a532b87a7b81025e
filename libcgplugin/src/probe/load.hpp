// Puts the memory probe into the kernel.
#pragma once

#include <array>
#include <string>

namespace cgp {

// The probe's files in a BPF file system, in the order in which they are made. With the last one
// there, it is complete.
inline constexpr const char *counter_pin = "counter";
inline constexpr const char *roots_pin = "roots";
inline constexpr const char *groups_pin = "groups";
inline constexpr std::array probe_pins{"mkdir", "rmdir", counter_pin, roots_pin, groups_pin};

// Loads and attaches it, and pins it in `directory`. A failure may leave some of the pins.
void load_probe(const std::string &directory);

} // namespace cgp
