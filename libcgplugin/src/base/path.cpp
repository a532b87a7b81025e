#include "base/path.hpp"

#include <algorithm>

namespace cgp {

std::string join(std::string_view parent, std::string_view child) {
    std::string result;
    result.reserve(parent.size() + 1 + child.size());
    result += parent;
    if (!parent.empty() && !child.empty() && parent.back() != '/')
        result += '/';
    result += child;
    return result;
}

std::string_view parent_of(std::string_view path) {
    const size_t slash = path.rfind('/');
    return path.substr(0, slash == std::string_view::npos ? 0 : std::max<size_t>(slash, 1));
}

std::string_view last_of(std::string_view path) {
    return path.substr(path.rfind('/') + 1);
}

bool within(std::string_view path, std::string_view top) {
    if (top.empty())
        return true;
    // The kernel shows a cgroup outside our namespace as "/../x".
    if (top == "/")
        return path.starts_with('/') && !within(path, "/..");
    return path.starts_with(top) && (path.size() == top.size() || path[top.size()] == '/');
}

std::string_view below(std::string_view path, std::string_view top) {
    path.remove_prefix(top.size());
    return path.substr(path.starts_with('/') ? 1 : 0);
}

} // namespace cgp
