// Sets kept as ranges behave as plain sets.
#include "catch.hpp"
#include "model/ids.hpp"

#include <bit>

using cgp::IdSet;

namespace {

constexpr uint32_t width = 6;

// Filled from the top, which is the slow way to insert.
IdSet set_of(uint32_t mask, uint32_t base) {
    IdSet set;
    for (uint32_t bit = width; bit-- > 0;)
        if ((mask >> bit & 1U) != 0)
            set.insert(base + bit);
    return set;
}

} // namespace

TEST_CASE("sets of ids agree with bit masks, at both ends of their range") {
    const uint32_t base = GENERATE(0U, IdSet::largest + 1 - width);
    for (uint32_t a = 0; a < 1U << width; ++a) {
        const IdSet one = set_of(a, base);
        REQUIRE(one.size() == static_cast<size_t>(std::popcount(a)));
        REQUIRE(IdSet(one.ids()) == one);
        REQUIRE(IdSet::parse(one.str()) == one);
        for (uint32_t bit = 0; bit < width; ++bit)
            REQUIRE(one.contains(base + bit) == ((a >> bit & 1U) != 0));
        for (uint32_t b = 0; b < 1U << width; ++b) {
            const IdSet other = set_of(b, base);
            REQUIRE((one | other) == set_of(a | b, base));
            REQUIRE((one & other) == set_of(a & b, base));
            REQUIRE((one - other) == set_of(a & ~b, base));
            REQUIRE(one.includes(other) == ((a & b) == b));
        }
    }
}
