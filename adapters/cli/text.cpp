#include "text.hpp"

#include "base/files.hpp"
#include "common/report.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>

namespace cli {
namespace {

std::string printable(std::string_view text) {
    constexpr size_t longest = 4096;
    return cgp::printable(text, longest);
}

bool starts_character(char byte) {
    return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U;
}

size_t characters(std::string_view text) {
    return static_cast<size_t>(std::ranges::count_if(text, starts_character));
}

std::string first_characters(const std::string &text, size_t count) {
    for (size_t at = 0; at < text.size(); ++at)
        if (starts_character(text[at]) && count-- == 0)
            return text.substr(0, at);
    return text;
}

bool colour_wanted() {
    const char *refusal = std::getenv("NO_COLOR");
    return output_is_terminal() && (refusal == nullptr || *refusal == '\0');
}

} // namespace

std::string join_some(std::vector<std::string> pieces) {
    constexpr size_t most = 8;
    if (pieces.size() <= most)
        return join(pieces, ", ");
    const size_t rest = pieces.size() - most;
    pieces.resize(most);
    return fmt::format("{} and {} more", join(pieces, ", "), rest);
}

std::string size_cell(std::optional<uint64_t> bytes) {
    return bytes ? size_text(*bytes) : "-";
}

std::string counted(uint64_t count, std::string_view one, std::string_view many) {
    return fmt::format("{} {}", count, count == 1 ? one : many);
}

bool output_is_terminal() {
    const char *terminal = std::getenv("TERM");
    return isatty(STDOUT_FILENO) != 0 &&
           (terminal == nullptr || std::string_view(terminal) != "dumb");
}

std::string styled(Style style, const std::string &text) {
    static const bool wanted = colour_wanted();
    constexpr const char *codes[] = {"0", "1", "2", "32", "33", "31", "7"};
    if (!wanted || style == Style::plain)
        return text;
    return fmt::format("\x1b[{}m{}\x1b[0m", codes[static_cast<size_t>(style)], text);
}

Row heading_row(const std::vector<std::string> &titles) {
    Row row;
    for (const std::string &title : titles)
        row.push_back({title, Style::bold});
    return row;
}

std::vector<std::string> table_lines(std::vector<Row> rows, std::string_view alignment,
                                     size_t width) {
    std::vector<size_t> widths(alignment.size());
    for (Row &row : rows) {
        for (size_t column = 0; column < row.size(); ++column) {
            row[column].text = printable(row[column].text);
            widths.at(column) = std::max(widths.at(column), characters(row[column].text));
        }
    }

    std::vector<std::string> lines;
    for (const Row &row : rows) {
        std::string &line = lines.emplace_back();
        size_t room = width;
        for (size_t column = 0; column < row.size() && room > 0; ++column) {
            const size_t gap = column > 0 ? 2 : 0;
            const size_t padding = widths[column] - characters(row[column].text);
            std::string text(gap + (alignment[column] == 'r' ? padding : 0), ' ');
            text += row[column].text;
            if (alignment[column] != 'r' && column + 1 < row.size())
                text.append(padding, ' ');
            if (gap + widths[column] > room)
                text = first_characters(text, room);
            room = cgp::minus(room, gap + widths[column]);
            line += styled(row[column].style, text);
        }
    }
    return lines;
}

cgp::json::Writer json_document(cgp::json::Writer::Style style) {
    cgp::json::Writer out(style);
    out.begin_object().member("version", report::version);
    return out;
}

std::string finish(cgp::json::Writer &document) {
    return document.end().str() + "\n";
}

void print(std::string_view text) {
    cgp::write_all(STDOUT_FILENO, text, "standard output");
}

void print_lines(const std::vector<std::string> &lines) {
    if (!lines.empty())
        print(join(lines, "\n") + "\n");
}

void print_line(std::string_view text) {
    print(printable(text) + "\n");
}

void tell(std::string_view message) {
    std::fputs(fmt::format("cgplugin: {}\n", printable(message)).c_str(), stderr);
}

void fail(const std::string &message) {
    throw std::runtime_error(message);
}

} // namespace cli
