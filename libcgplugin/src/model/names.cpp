#include "model/names.hpp"

#include "base/text.hpp"
#include "model/controllers.hpp"
#include "model/error.hpp"

#include <algorithm>
#include <array>

namespace cgp {
namespace {

constexpr size_t longest_name = 255;
constexpr size_t longest_path = 4000;

bool is_control_file(std::string_view name) {
    constexpr std::array plain{"tasks", "notify_on_release", "release_agent"};
    // Prefixes of control files that belong to no controller of ours.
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

} // namespace cgp
