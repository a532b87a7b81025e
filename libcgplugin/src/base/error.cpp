#include "base/error.hpp"

#include "base/text.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <system_error>

namespace cgp {

namespace {

std::string message_of(std::string problem, const Error::Detail &detail) {
    if (!detail.path.empty())
        problem += fmt::format(" ({})", detail.path);
    if (detail.number != 0)
        problem += ": " + std::generic_category().message(detail.number);
    if (!detail.advice.empty())
        problem += "; " + detail.advice;
    return problem;
}

const char *advice_for(int number) {
    switch (number) {
    case ENOENT:
    case ENOTDIR:
    case EISDIR:
        return "check the path";
    case EACCES:
    case EPERM:
        return "check its permissions, or run as root";
    case EROFS:
        return "mount its file system writable";
    case ENOSPC:
    case EDQUOT:
        return "free some space there";
    case EMFILE:
    case ENFILE:
        return "raise RLIMIT_NOFILE";
    default:
        return "mend that, then try again";
    }
}

} // namespace

Error::Error(int code, std::string problem, Detail detail)
    : std::runtime_error(message_of(problem, detail)), code_(code), problem_(std::move(problem)),
      detail_(std::move(detail)) {}

Error::Error(int code, std::string problem, std::string advice)
    : Error(code, std::move(problem), Detail{.advice = std::move(advice)}) {}

Error Error::verbatim(int code, std::string message, Detail detail) {
    Error error(code, std::move(message), "");
    error.detail_ = std::move(detail);
    return error;
}

Error Error::explained(int code, std::string advice) const {
    Detail detail = detail_;
    detail.advice = std::move(advice);
    return {code, problem_, std::move(detail)};
}

Error file_error(int number, std::string_view action, std::string_view path) {
    const char *advice = advice_for(number);
    return Error::verbatim(CGP_E_SYSTEM,
                           fmt::format("cannot {} {}: {}; {}", action, path,
                                       std::generic_category().message(number), advice),
                           {advice, std::string(path), "", number});
}

Error invalid(std::string_view what, std::string_view value, std::string_view why,
              std::string advice) {
    return {CGP_E_INVALID, fmt::format("{} {} {}", what, quote(value), why),
            Error::Detail{.advice = std::move(advice), .value = std::string(value)}};
}

std::string quote(std::string_view text) {
    return fmt::format("\"{}\"", printable(text, 160));
}

} // namespace cgp
