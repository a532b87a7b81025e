#include "pam/options.hpp"

#include "common/text.hpp"

#include <fmt/format.h>

namespace adapter::pam {

Options read_options(std::span<const char *const> arguments) {
    Options options;
    for (const std::string_view argument : arguments) {
        // libpam leaves the CR of a CRLF file, and quotes, in the arguments.
        std::string_view value = cgp::trim(argument);
        if (value.empty())
            continue;
        const std::string_view key = cgp::take_until(value, '=');
        const auto groups = split(value, ",\"");
        if (cgp::equal_ignoring_case(key, "exempt") && !groups.empty())
            options.exempt_groups.insert(options.exempt_groups.end(), groups.begin(), groups.end());
        else
            options.error = fmt::format("cannot use the argument \"{}\": the only one is "
                                        "exempt=GROUP[,GROUP...]",
                                        cgp::printable(argument));
    }
    return options;
}

} // namespace adapter::pam
