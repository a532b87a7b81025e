#include "core/context.hpp"

#include <cerrno>
#include <fcntl.h>

namespace cgp {

std::string Context::read_often(const std::string &path) {
    std::string text;
    const auto known = often_read_.find(path);
    if (known != often_read_.end() &&
        (!known->second || read_record(known->second.get(), text) == 0))
        return text;
    Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    const int failure = fd ? read_record(fd.get(), text) : errno;
    if (failure != 0 && !means_gone(failure))
        throw os_error(failure, "cannot read a control file", path);
    if (known != often_read_.end()) {
        often_read_.erase(known);
        release_descriptors(1);
    }
    if (!fd || keep_descriptor(2))
        often_read_.emplace(path, std::move(fd));
    return text;
}

} // namespace cgp
