#include "model/error.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <system_error>

namespace cgp {

Error::Error(int code, std::string problem, Detail detail)
    : code_(code), problem_(std::move(problem)), detail_(std::move(detail)), message_(problem_) {
    if (!detail_.path.empty())
        message_ += fmt::format(" ({})", detail_.path);
    if (detail_.number != 0)
        message_ += ": " + std::generic_category().message(detail_.number);
    if (!detail_.advice.empty())
        message_ += "; " + detail_.advice;
}

Error::Error(int code, std::string problem, std::string advice)
    : Error(code, std::move(problem), Detail{.advice = std::move(advice)}) {}

Error Error::explained(int code, std::string advice) const {
    Detail detail = detail_;
    detail.advice = std::move(advice);
    return {code, problem_, std::move(detail)};
}

namespace {

std::pair<int, const char *> meaning_of(int number) noexcept {
    switch (number) {
    case ENOENT:
    case ENODEV:
    case ESRCH:
        return {CGP_E_GONE, "it does not exist, or not any more: check the name"};
    case EACCES:
    case EPERM:
        return {CGP_E_NOT_DELEGATED, "run as root, or in a delegated cgroup "
                                     "(systemd-run --user --scope -p Delegate=yes COMMAND)"};
    case EROFS:
        return {CGP_E_NOT_DELEGATED, "the file system is mounted read-only: mount it writable"};
    case EEXIST:
        return {CGP_E_EXISTS, "destroy the old one first, or choose another name"};
    case EBUSY:
    case ENOTEMPTY:
        return {CGP_E_BUSY, "it is in use: end its processes and remove its children first"};
    case EINVAL:
    case ERANGE:
    case ENAMETOOLONG:
        return {CGP_E_INVALID, "the kernel refused the value: correct it"};
    case EOPNOTSUPP:
    case ENOSYS:
        return {CGP_E_UNSUPPORTED, "this kernel cannot do it here: do without, or upgrade"};
    case EMFILE:
    case ENFILE:
        return {CGP_E_SYSTEM, "raise RLIMIT_NOFILE, or lower the descriptor budget"};
    case ENOMEM:
    case ENOSPC:
    case EAGAIN:
        return {CGP_E_SYSTEM, "a resource has run out: free some, then try again"};
    default:
        return {CGP_E_SYSTEM, "see the kernel's log, then try again"};
    }
}

} // namespace

int category_of(int number) noexcept {
    return meaning_of(number).first;
}

Error os_error(int number, std::string problem, std::string path, std::string value) {
    const auto [code, advice] = meaning_of(number);
    return {code, std::move(problem),
            Error::Detail{advice, std::move(path), std::move(value), number}};
}

Error invalid(std::string_view what, std::string_view value, std::string_view why,
              std::string advice) {
    return {CGP_E_INVALID, fmt::format("{} {} {}", what, quote(value), why),
            Error::Detail{.advice = std::move(advice), .value = std::string(value)}};
}

std::string quote(std::string_view text) {
    constexpr size_t longest = 160;
    std::string result = "\"";
    for (const char c : text.substr(0, longest)) {
        const auto byte = static_cast<unsigned char>(c);
        if (byte < 0x20 || byte == 0x7f)
            result += fmt::format("\\x{:02x}", byte);
        else
            result += c;
    }
    return result + (text.size() > longest ? "...\"" : "\"");
}

} // namespace cgp
