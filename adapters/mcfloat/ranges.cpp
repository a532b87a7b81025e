#include "mcfloat/ranges.hpp"

#include "common/text.hpp"
#include "mcfloat/scan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <stdexcept>
#include <utility>

namespace mcfloat {
namespace {

using Names = std::vector<std::string>;
constexpr size_t max_name = 255;
constexpr size_t max_digits = 18;

void check_count(size_t count) {
    if (count > max_nodes)
        throw std::invalid_argument(fmt::format("name at most {} nodes", max_nodes));
}

Names numbers_in(std::string_view list) {
    Names numbers;
    do {
        const std::string_view range = take_until(list, ',');
        const size_t dash = range.find('-');
        const std::string_view low = cgp::trim(range.substr(0, dash));
        const std::string_view high =
            dash == std::string_view::npos ? low : cgp::trim(range.substr(dash + 1));
        const auto first = to_count(low, INT64_MAX);
        const auto last = to_count(high, INT64_MAX);
        if (!first || !last || *first > *last || std::max(low.size(), high.size()) > max_digits)
            throw std::invalid_argument("write numbers or rising ranges, as in td[070-085,090]");
        check_count(numbers.size() + static_cast<size_t>(*last - *first) + 1);
        for (int64_t number = *first; number <= *last; ++number)
            numbers.push_back(fmt::format("{:0{}}", number, low.size()));
    } while (!list.empty());
    return numbers;
}

Names product(const Names &heads, const Names &tails) {
    check_count(heads.size() * tails.size());
    if (heads.back().size() + tails.back().size() > max_name)
        throw std::invalid_argument(fmt::format("keep names within {} characters", max_name));
    Names names;
    for (const std::string &head : heads)
        for (const std::string &tail : tails)
            names.push_back(head + tail);
    return names;
}

// Removes one pattern from the front of `rest`.
Names take_pattern(std::string_view &rest) {
    Names names{""};
    for (;;) {
        const std::string_view literal = rest.substr(0, rest.find_first_of("[], \t"));
        rest.remove_prefix(literal.size());
        names = product(names, {std::string(literal)});
        if (!rest.starts_with('[') && !rest.starts_with(']'))
            return names;
        const size_t close = rest.find(']');
        if (close == 0 || close == std::string_view::npos)
            throw std::invalid_argument("match each [ with a ]");
        names = product(names, numbers_in(rest.substr(1, close - 1)));
        rest.remove_prefix(close + 1);
    }
}

} // namespace

std::vector<std::string> expand_ranges(std::string_view text) {
    Names names;
    for (size_t start = 0; (start = text.find_first_not_of(", \t")) != std::string_view::npos;) {
        text.remove_prefix(start);
        for (std::string &name : take_pattern(text))
            names.push_back(std::move(name));
        check_count(names.size());
    }
    return names;
}

std::string compress_ranges(const std::vector<std::string> &names) {
    // By prefix and count of digits, which keeps n9, n09 and n009 apart.
    std::map<std::pair<std::string, size_t>, std::set<int64_t>> groups;
    for (const std::string &name : names) {
        const size_t start = name.find_last_not_of("0123456789") + 1;
        if (const auto number = to_count(std::string_view(name).substr(start)))
            groups[{name.substr(0, start), name.size() - start}].insert(*number);
        else
            groups[{name, 0}];
    }
    std::string text;
    for (const auto &[group, numbers] : groups) {
        const auto &[prefix, digits] = group;
        text += (text.empty() ? "" : ",") + prefix;
        char separator = '[';
        for (const int64_t number : numbers) {
            if (!numbers.contains(number - 1))
                text += fmt::format("{}{:0{}}", std::exchange(separator, ','), number, digits);
            else if (!numbers.contains(number + 1))
                text += fmt::format("-{:0{}}", number, digits);
        }
        text += numbers.empty() ? "" : "]";
    }
    return text;
}

bool is_plain_name(std::string_view name) {
    const auto alphanumeric = [](char c) {
        return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
    };
    return !name.empty() && name.size() <= max_name && alphanumeric(name.front()) &&
           std::all_of(name.begin(), name.end(),
                       [&](char c) { return alphanumeric(c) || c == '.' || c == '_' || c == '-'; });
}

} // namespace mcfloat
