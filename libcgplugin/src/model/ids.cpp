#include "model/ids.hpp"

#include "model/error.hpp"
#include "model/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

namespace cgp {
namespace {

constexpr size_t longest_text = size_t{512} * 1024;

void check_id(uint32_t id) {
    if (id > IdSet::largest)
        throw invalid("the id", std::to_string(id), "is above 65535",
                      "use a CPU or node that exists");
}

} // namespace

IdSet::IdSet(std::vector<uint32_t> ids) : ids_(std::move(ids)) {
    std::sort(ids_.begin(), ids_.end());
    ids_.erase(std::unique(ids_.begin(), ids_.end()), ids_.end());
    if (!ids_.empty())
        check_id(ids_.back());
}

IdSet IdSet::parse(std::string_view text) {
    const auto refuse = [&](const std::string &why) {
        return invalid("the list", text, why, "write it like 0-3,8");
    };
    if (text.size() > longest_text)
        throw refuse("is longer than 512 KiB");
    std::vector<std::pair<uint64_t, uint64_t>> ranges;
    for (const auto item : split(trim(text), ",")) {
        const size_t dash = item.find('-');
        const auto first = parse_number(item.substr(0, dash));
        const auto last =
            dash == std::string_view::npos ? first : parse_number(item.substr(dash + 1));
        if (!first || !last)
            throw refuse(fmt::format("holds {}, which is no number or range", quote(item)));
        if (*first > *last)
            throw refuse(fmt::format("holds the backward range {}", quote(item)));
        if (*last > largest)
            throw refuse("holds an id above 65535");
        ranges.emplace_back(*first, *last);
    }
    if (ranges.empty() && !trim(text).empty())
        throw refuse("holds only commas");

    // Merged before they are expanded, so that repeated ranges cost nothing.
    std::sort(ranges.begin(), ranges.end());
    IdSet set;
    uint64_t next = 0;
    for (const auto &[first, last] : ranges)
        for (next = std::max(next, first); next <= last; ++next)
            set.ids_.push_back(static_cast<uint32_t>(next));
    return set;
}

std::string IdSet::str() const {
    std::string text;
    for (size_t first = 0, last = 0; first < ids_.size(); first = ++last) {
        while (last + 1 < ids_.size() && ids_[last + 1] == ids_[last] + 1)
            ++last;
        text += (text.empty() ? "" : ",") + std::to_string(ids_[first]);
        if (last > first)
            text += fmt::format("-{}", ids_[last]);
    }
    return text;
}

bool IdSet::contains(uint32_t id) const {
    return std::binary_search(begin(), end(), id);
}

bool IdSet::includes(const IdSet &other) const {
    return std::includes(begin(), end(), other.begin(), other.end());
}

void IdSet::insert(uint32_t id) {
    check_id(id);
    if (!contains(id))
        ids_.insert(std::lower_bound(begin(), end(), id), id);
}

IdSet IdSet::operator|(const IdSet &other) const {
    IdSet result;
    std::set_union(begin(), end(), other.begin(), other.end(), std::back_inserter(result.ids_));
    return result;
}

IdSet IdSet::operator&(const IdSet &other) const {
    return *this - (*this - other);
}

IdSet IdSet::operator-(const IdSet &other) const {
    IdSet result;
    std::set_difference(begin(), end(), other.begin(), other.end(),
                        std::back_inserter(result.ids_));
    return result;
}

} // namespace cgp
