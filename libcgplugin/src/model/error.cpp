#include "model/error.hpp"

#include <cerrno>

namespace cgp {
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

} // namespace cgp
