#include "model/ids.hpp"

#include "base/text.hpp"
#include "model/error.hpp"

#include <fmt/format.h>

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

IdSet::IdSet(std::vector<uint32_t> ids) {
    std::sort(ids.begin(), ids.end());
    for (const uint32_t id : ids)
        insert(id);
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

    std::sort(ranges.begin(), ranges.end());
    IdSet set;
    for (const auto &[first, last] : ranges)
        set.append({static_cast<uint32_t>(first), static_cast<uint32_t>(last)});
    return set;
}

std::string IdSet::str() const {
    std::string text;
    for (const auto &[first, last] : ranges_) {
        text += (text.empty() ? "" : ",") + std::to_string(first);
        if (last > first)
            text += fmt::format("-{}", last);
    }
    return text;
}

size_t IdSet::size() const {
    size_t count = 0;
    for (const auto &[first, last] : ranges_)
        count += last - first + 1;
    return count;
}

bool IdSet::contains(uint32_t id) const {
    const auto found = std::partition_point(ranges_.begin(), ranges_.end(),
                                            [id](Range range) { return range.last < id; });
    return found != ranges_.end() && found->first <= id;
}

void IdSet::insert(uint32_t id) {
    check_id(id);
    if (empty() || id >= ranges_.back().first)
        return append({id, id});
    IdSet single;
    single.append({id, id});
    *this = *this | single;
}

IdSet IdSet::operator|(const IdSet &other) const {
    std::vector<Range> both;
    std::merge(ranges_.begin(), ranges_.end(), other.ranges_.begin(), other.ranges_.end(),
               std::back_inserter(both), [](Range a, Range b) { return a.first < b.first; });
    IdSet result;
    for (const Range range : both)
        result.append(range);
    return result;
}

IdSet IdSet::operator&(const IdSet &other) const {
    IdSet result;
    for (auto a = ranges_.begin(), b = other.ranges_.begin();
         a != ranges_.end() && b != other.ranges_.end(); ++(a->last < b->last ? a : b))
        if (const Range common{std::max(a->first, b->first), std::min(a->last, b->last)};
            common.first <= common.last)
            result.append(common);
    return result;
}

void IdSet::append(Range range) {
    if (!empty() && range.first <= ranges_.back().last + 1)
        ranges_.back().last = std::max(ranges_.back().last, range.last);
    else
        ranges_.push_back(range);
}

IdSet IdSet::complement() const {
    IdSet result;
    uint32_t next = 0;
    for (const auto &[first, last] : ranges_) {
        if (next < first)
            result.append({next, first - 1});
        next = last + 1;
    }
    if (next <= largest)
        result.append({next, largest});
    return result;
}

} // namespace cgp
