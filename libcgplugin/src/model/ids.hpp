// Sets of CPUs or memory nodes, and their list form "0-3,8". A set is kept as ranges, so it takes
// room in proportion to its text.
#pragma once

#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

namespace cgp {

class IdSet {
    struct Range {
        uint32_t first;
        uint32_t last;
        bool operator==(const Range &other) const = default;
    };

public:
    static constexpr uint32_t largest = 65535;

    // Gives the ids in ascending order.
    class Iterator {
    public:
        // NOLINTBEGIN(readability-identifier-naming)
        using iterator_category = std::forward_iterator_tag;
        using value_type = uint32_t;
        using difference_type = std::ptrdiff_t;
        using pointer = void;
        using reference = uint32_t;
        // NOLINTEND(readability-identifier-naming)

        Iterator() = default;
        explicit Iterator(const Range *range) : range_(range) {}
        uint32_t operator*() const { return range_->first + offset_; }
        Iterator &operator++() {
            if (**this == range_->last)
                *this = Iterator(range_ + 1);
            else
                ++offset_;
            return *this;
        }
        bool operator==(const Iterator &other) const = default;

    private:
        const Range *range_ = nullptr;
        uint32_t offset_ = 0;
    };

    IdSet() = default;
    explicit IdSet(std::vector<uint32_t> ids);
    // Ranges may overlap and come in any order. Blank text is the empty set.
    static IdSet parse(std::string_view text);
    std::string str() const;

    bool empty() const { return ranges_.empty(); }
    size_t size() const;
    Iterator begin() const { return Iterator(ranges_.data()); }
    Iterator end() const { return Iterator(ranges_.data() + ranges_.size()); }
    std::vector<uint32_t> ids() const { return {begin(), end()}; }
    bool contains(uint32_t id) const;
    bool includes(const IdSet &other) const { return (*this & other) == other; }
    void insert(uint32_t id);

    IdSet operator|(const IdSet &other) const;
    IdSet operator&(const IdSet &other) const;
    IdSet operator-(const IdSet &other) const { return *this & other.complement(); }
    bool operator==(const IdSet &other) const = default;

private:
    // `range` must not start before the last one does.
    void append(Range range);
    IdSet complement() const;

    std::vector<Range> ranges_; // sorted, with a gap between any two
};

} // namespace cgp
