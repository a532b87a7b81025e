// Whole files, read within a bound and replaced atomically.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cgp {

// One of the kernel's, as in /proc or /sys. Nothing if it is not there, or not any more.
std::optional<std::string> read_file(const std::string &path);
// A file or pipe that a user has named. More than `max_bytes` is an error.
std::string read_input(const std::string &path, size_t max_bytes);
std::optional<std::string> read_input_if_present(const std::string &path, size_t max_bytes);
// The sorted names in a directory; none if it is not there.
std::vector<std::string> names_in(const std::string &directory);

void write_all(int fd, std::string_view bytes, std::string_view path);
// A file that does not exist is no error.
void remove_file(const std::string &path);

struct Replacement {
    mode_t mode = 0644;  // exact, whatever the umask
    bool durable = true; // survives a power cut, at the price of two disk flushes
    // The caller is the only writer. The draft then has one name, so killed writers leave no heap.
    bool locked = false;
};
// Readers see the old content or the new, never a part.
void replace_file(const std::string &path, std::string_view bytes, Replacement how = {});

} // namespace cgp
