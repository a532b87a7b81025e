// The program's output: tables and messages for people, and JSON.
#pragma once

#include "base/json.hpp"
#include "common/handles.hpp"
#include "common/text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cli {

using namespace adapter;
using cgp::lowercase;
using cgp::whole_number;

// As join, but a long list ends with "and N more".
std::string join_some(std::vector<std::string> pieces);

// "-" for nothing.
std::string size_cell(std::optional<uint64_t> bytes);
// "1 process", "2 processes".
std::string counted(uint64_t count, std::string_view one, std::string_view many);

// Whether standard output is a terminal that takes escape sequences.
bool output_is_terminal();

enum class Style { plain, bold, dim, good, warning, bad, inverse };
// Styled only if standard output is a terminal and NO_COLOR is not set.
std::string styled(Style style, const std::string &text);

struct Cell {
    std::string text;
    Style style = Style::plain;
};
using Row = std::vector<Cell>;
Row heading_row(const std::vector<std::string> &titles);
// `alignment` has 'l' or 'r' for each column. Lines are cut at `width` characters. Users choose
// the names of groups and processes, so control characters are escaped.
std::vector<std::string> table_lines(std::vector<Row> rows, std::string_view alignment,
                                     size_t width = SIZE_MAX);

// An object with its "version", still open.
cgp::json::Writer json_document(cgp::json::Writer::Style style = cgp::json::Writer::Style::pretty);
std::string finish(cgp::json::Writer &document);

// To standard output. Throws if that fails: a script must not take half an answer for the whole.
void print(std::string_view text);
void print_lines(const std::vector<std::string> &lines);
// With control characters escaped.
void print_line(std::string_view text);
// One line to standard error, after the program's name.
void tell(std::string_view message);
[[noreturn]] void fail(const std::string &message);

} // namespace cli
