#include "common/schedulers/scheduler.hpp"

#include "base/text.hpp"

#include <system_error>

namespace adapter {

std::string why_failed(const cgp::Completion &command) {
    if (command.start_errno != 0)
        return std::generic_category().message(command.start_errno);
    return command.status ? cgp::printable(cgp::trim(command.errors), 200) : "it does not answer";
}

} // namespace adapter
