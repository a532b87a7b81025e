#include "model/names.hpp"

#include "model/controllers.hpp"
#include "model/error.hpp"
#include "model/text.hpp"

#include <algorithm>
#include <array>

namespace cgp {
namespace {

constexpr size_t longest_name = 255;
constexpr size_t longest_path = 4000;

bool is_control_file(std::string_view name) {
    constexpr std::array plain{"tasks", "notify_on_release", "release_agent"};
    // These own files without being controllers of ours.
    constexpr std::array prefixes{"cgroup", "irq", "dmem"};
    if (std::find(plain.begin(), plain.end(), name) != plain.end())
        return true;
    const std::string_view prefix = name.substr(0, name.find('.'));
    return prefix.size() < name.size() &&
           (controller_named(prefix) != 0 ||
            std::find(prefixes.begin(), prefixes.end(), prefix) != prefixes.end());
}

} // namespace

void check_component(std::string_view what, std::string_view name) {
    const auto refuse = [&](const char *why) {
        return invalid(what, name, why, "use a plain name such as job_42");
    };
    if (name.empty())
        throw refuse("is empty");
    if (name.size() > longest_name)
        throw refuse("is longer than 255 bytes");
    if (name == "." || name == "..")
        throw refuse("points to another directory");
    if (name.find('/') != std::string_view::npos)
        throw refuse("holds a slash");
    if (name.find('\n') != std::string_view::npos)
        throw refuse("holds a newline");
}

void check_group_name(std::string_view name) {
    check_component("the group name", name);
    const auto refuse = [&](const char *why) {
        return invalid("the group name", name, why, "choose another, such as job_42");
    };
    if (std::any_of(name.begin(), name.end(),
                    [](unsigned char c) { return c < 0x20 || c == 0x7f; }))
        throw refuse("holds a control character");
    if (is_control_file(name))
        throw refuse("could be taken for a control file");
    if (name == process_leaf)
        throw refuse("is reserved");
}

std::string clean_path(std::string_view path) {
    if (path.size() > longest_path)
        throw invalid("the path", path, "is longer than 4000 bytes", "nest less deeply");
    std::string result;
    for (const auto name : split(path, "/")) {
        check_component("the path component", name);
        result = join(result, name);
    }
    return result;
}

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
