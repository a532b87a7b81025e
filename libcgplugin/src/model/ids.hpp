// Sets of CPUs or memory nodes, and their list form "0-3,8".
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cgp {

class IdSet {
public:
    static constexpr uint32_t largest = 65535;

    IdSet() = default;
    explicit IdSet(std::vector<uint32_t> ids);
    // Ranges may overlap and come in any order. Blank text is the empty set.
    static IdSet parse(std::string_view text);
    std::string str() const;

    bool empty() const { return ids_.empty(); }
    size_t size() const { return ids_.size(); }
    auto begin() const { return ids_.begin(); }
    auto end() const { return ids_.end(); }
    const std::vector<uint32_t> &ids() const { return ids_; }
    bool contains(uint32_t id) const;
    bool includes(const IdSet &other) const;
    void insert(uint32_t id);

    IdSet operator|(const IdSet &other) const;
    IdSet operator&(const IdSet &other) const;
    IdSet operator-(const IdSet &other) const;
    bool operator==(const IdSet &other) const = default;

private:
    std::vector<uint32_t> ids_; // sorted and distinct
};

} // namespace cgp
