#include "hierarchy/xattr.hpp"

#include "base/text.hpp"

#include <cerrno>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

namespace cgp {
namespace {

constexpr std::string_view version = "1\n";

// Only root can write the first kind.
constexpr std::string_view trusted = "trusted.cgplugin.", user = "user.cgplugin.";

std::string attribute(std::string_view space, std::string_view name) {
    std::string whole;
    whole.reserve(space.size() + name.size());
    whole.append(space).append(name);
    return whole;
}

std::optional<std::string> read_attribute(const Dir &dir, const std::string &name) {
    for (const size_t capacity : {512, 65536}) {
        std::string text(capacity, '\0');
        const ssize_t size = ::fgetxattr(dir.fd(), name.c_str(), text.data(), capacity);
        if (size >= 0)
            return text.substr(0, size);
        if (errno == ENODATA || errno == EOPNOTSUPP || errno == EACCES || means_gone(errno))
            break;
        if (errno != ERANGE)
            throw os_error(errno, "cannot read an attribute of a cgroup", dir.path());
    }
    return std::nullopt;
}

bool ours(const Dir &dir) {
    struct stat status {};
    return ::fstat(dir.fd(), &status) == 0 && status.st_uid == ::geteuid();
}

} // namespace

std::optional<std::string> read_xattr(const Dir &dir, std::string_view name) {
    auto text = read_attribute(dir, attribute(trusted, name));
    if (!text) {
        text = read_attribute(dir, attribute(user, name));
        // The user of a delegated group can write these.
        if (text && !ours(dir))
            return std::nullopt;
    }
    if (!text || !text->starts_with(version))
        return std::nullopt;
    return text->substr(version.size());
}

int write_xattr(const Dir &dir, std::string_view name, std::string_view text) {
    const std::string value = std::string(version).append(text);
    for (const std::string_view space : {trusted, user}) {
        if (::fsetxattr(dir.fd(), attribute(space, name).c_str(), value.data(), value.size(), 0) ==
            0)
            return 0;
        if (errno != EPERM)
            break;
    }
    return errno;
}

void remove_xattr(const Dir &dir, std::string_view name) {
    for (const std::string_view space : {trusted, user})
        ::fremovexattr(dir.fd(), attribute(space, name).c_str());
}

std::vector<uint64_t> read_xattr_numbers(const Dir &dir, std::string_view name, size_t count) {
    const std::string text = read_xattr(dir, name).value_or("");
    std::vector<uint64_t> numbers;
    for (const auto word : split(text))
        numbers.push_back(parse_number(word).value_or(0));
    if (numbers.size() < count)
        numbers.resize(count);
    return numbers;
}

int write_xattr_numbers(const Dir &dir, std::string_view name,
                        const std::vector<uint64_t> &numbers) {
    std::string text;
    for (const uint64_t number : numbers)
        text += std::to_string(number) + " ";
    return write_xattr(dir, name, trim(text));
}

} // namespace cgp
