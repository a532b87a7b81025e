// One entry for each parser. A target returns, or throws the parser's own kind of error.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fuzz {

struct Target {
    std::string_view name;
    std::string_view seed; // a valid input
    void (*run)(std::string_view input);
};

std::vector<Target> core_targets();
std::vector<Target> file_targets();
std::vector<Target> adapter_targets();
std::vector<Target> record_targets();
std::vector<Target> gridengine_targets();
std::vector<Target> gpu_targets();

// Aborts unless a property holds.
void require(bool holds);
void write_file(const std::string &path, std::string_view content);
// Files below the folder "root". Their contents come in turn, between form feeds.
void write_tree(const std::vector<std::string> &names, std::string_view contents);
// The path of a file with this content, for parsers that read their own.
std::string file_holding(std::string_view content);

} // namespace fuzz
