#include "common/cgroup_path.hpp"

#include "common/text.hpp"

#include <algorithm>

namespace adapter {

std::optional<std::string> path_below(std::string_view ancestor, std::string_view path) {
    const auto above = split(ancestor, "/");
    const auto names = split(path, "/");
    const auto [unmatched, rest] =
        std::mismatch(above.begin(), above.end(), names.begin(), names.end());
    if (unmatched != above.end())
        return std::nullopt;
    return join({rest, names.end()}, "/");
}

std::string parent_path(const std::string &path) {
    return path.substr(0, std::max<size_t>(path.rfind('/'), 1));
}

std::string child_path(const std::string &parent, const std::string &name) {
    return parent.ends_with('/') ? parent + name : parent + "/" + name;
}

} // namespace adapter
