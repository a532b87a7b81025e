#include "model/size.hpp"

#include "base/text.hpp"
#include "model/error.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace cgp {
namespace {

constexpr size_t longest_text = 100;
constexpr uint64_t too_large = uint64_t{1} << 63;

std::optional<uint64_t> unit_bytes(std::string_view text) {
    const std::string unit = lowercase(trim(text));
    if (unit.empty() || unit == "b")
        return 1;
    const size_t power = std::string_view("kmgtpe").find(unit[0]);
    const std::string rest = unit.substr(1);
    if (power == std::string_view::npos ||
        !(rest.empty() || rest == "b" || rest == "ib" || rest == "i"))
        return std::nullopt;
    return uint64_t{1} << (10 * (power + 1));
}

} // namespace

uint64_t parse_size(std::string_view text) {
    const auto refuse = [&](const char *why) {
        return invalid("the size", text, why, "write it like 512M or 1.5G");
    };
    const std::string_view clean = trim(text);
    if (clean.empty())
        throw refuse("is empty");
    if (clean.size() > longest_text)
        throw refuse("is longer than 100 characters");
    if (clean[0] == '-')
        throw refuse("is negative");

    const std::string_view number = clean.substr(0, clean.find_first_not_of("0123456789."));
    const size_t point = std::min(number.find('.'), number.size());
    const std::string_view fraction = number.substr(std::min(point + 1, number.size()));
    if (number.empty() || number == "." || fraction.find('.') != std::string_view::npos)
        throw refuse("does not start with a number");
    const auto unit = unit_bytes(clean.substr(number.size()));
    if (!unit)
        throw refuse("has an unknown unit");
    // "1.500" may mean 1500 bytes to its writer.
    if (*unit == 1 && !fraction.empty())
        throw refuse("has a fraction but no unit above bytes");
    const auto whole = point == 0 ? 0 : parse_number(number.substr(0, point));
    if (!whole || *whole >= too_large / *unit)
        throw refuse("is 8 EiB or more");

    // From the last digit up, which is exact in integers.
    uint64_t part = 0;
    for (size_t i = fraction.size(); i-- > 0;)
        part = (part + static_cast<uint64_t>(fraction[i] - '0') * *unit) / 10;
    return *whole * *unit + part;
}

std::string format_size(uint64_t bytes) {
    constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    auto value = static_cast<double>(bytes);
    size_t unit = 0;
    for (; value >= 1023.95; ++unit)
        value /= 1024;
    const long tenths = std::lrint(value * 10);
    return tenths % 10 == 0 ? fmt::format("{} {}", tenths / 10, units.at(unit))
                            : fmt::format("{}.{} {}", tenths / 10, tenths % 10, units.at(unit));
}

} // namespace cgp
