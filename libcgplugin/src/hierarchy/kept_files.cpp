#include "hierarchy/kept_files.hpp"

#include "model/error.hpp"

#include <cerrno>
#include <fcntl.h>

namespace cgp {

std::string KeptFiles::read(const std::string &path) {
    std::string text;
    const auto known = files_.find(path);
    if (known != files_.end() && read_record(known->second.get(), text) == 0)
        return text;
    Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    const int failure = fd ? read_record(fd.get(), text) : errno;
    if (failure != 0 && !means_gone(failure))
        throw os_error(failure, "cannot read a control file", path);
    if (known != files_.end()) {
        files_.erase(known);
        budget_.release(1);
    }
    if (fd && budget_.claim(2))
        files_.emplace(path, std::move(fd));
    return text;
}

std::string KeptFiles::read_unless_missed(const std::string &path) {
    if (missed_.contains(path))
        return "";
    std::string text = read(path);
    if (text.empty())
        missed_.insert(path);
    return text;
}

} // namespace cgp
