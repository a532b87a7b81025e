// What a Slurm plugin's file says of itself.
#pragma once

#include <optional>
#include <string>

namespace cli::doctor {

// "22.05.8", from the symbol that Slurm itself compares. The file is read, never loaded.
std::optional<std::string> plugin_version(std::string elf_bytes);

} // namespace cli::doctor
