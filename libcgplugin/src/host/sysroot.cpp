#include "host/sysroot.hpp"
#include "base/files.hpp"

#include "base/fd.hpp"
#include "base/text.hpp"
#include "model/error.hpp"
#include "model/ids.hpp"
#include "model/names.hpp"

#include <boost/filesystem/operations.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <sys/stat.h>
#include <sys/sysmacros.h>

namespace cgp {

namespace fs = boost::filesystem;

Sysroot::Sysroot(const char *top) : top_(top == nullptr || *top == '\0' ? "/" : top) {
    boost::system::error_code failure;
    if (!fs::is_directory(top_, failure))
        throw invalid("the sysroot", top_, "is no directory",
                      "name a directory that holds sys and proc");
}

std::string Sysroot::path(std::string_view relative) const {
    return join(top_, relative);
}

std::optional<std::string> Sysroot::read(std::string_view relative) const {
    return read_file(path(relative));
}

std::optional<uint64_t> Sysroot::number(std::string_view relative) const {
    return parse_number(read(relative).value_or(""));
}

std::vector<std::string> Sysroot::list(std::string_view relative) const {
    return names_in(path(relative));
}

std::vector<uint32_t> Sysroot::numbered(std::string_view relative, std::string_view prefix,
                                        std::string_view suffix) const {
    std::vector<uint32_t> numbers;
    for (const std::string &entry : list(relative)) {
        std::string_view name = entry;
        if (!name.starts_with(prefix))
            continue;
        name.remove_prefix(prefix.size());
        if (!name.ends_with(suffix))
            continue;
        name.remove_suffix(suffix.size());
        if (const auto value = parse_number(name); value && *value <= UINT32_MAX)
            numbers.push_back(static_cast<uint32_t>(*value));
    }
    std::sort(numbers.begin(), numbers.end());
    return numbers;
}

std::optional<DeviceRule> Sysroot::device(std::string_view node, std::string_view directory) const {
    struct stat status {};
    if (::stat(path(node).c_str(), &status) == 0 && S_ISCHR(status.st_mode))
        return DeviceRule{.major = gnu_dev_major(status.st_rdev),
                          .minor = gnu_dev_minor(status.st_rdev)};
    const auto numbers = directory.empty() ? std::nullopt : read(join(directory, "dev"));
    if (!numbers)
        return std::nullopt;
    return DeviceRule::parse(fmt::format("c {}", trim(*numbers)));
}

std::optional<uint32_t> Sysroot::driver_major(std::string_view driver) const {
    const std::string text = read("proc/devices").value_or("");
    for (const auto line : split(std::string_view(text).substr(0, text.find("Block")), "\n"))
        if (const auto words = split(line); words.size() == 2 && words[1] == driver)
            return parse_number(words[0]);
    return std::nullopt;
}

uint32_t Sysroot::node_of(std::string_view directory) const {
    const uint64_t node = number(join(directory, "numa_node")).value_or(0);
    return node <= IdSet::largest ? static_cast<uint32_t>(node) : 0;
}

std::string Sysroot::address_of(std::string_view directory) const {
    const std::string event = read(join(directory, "uevent")).value_or("");
    if (const auto slot = assignment(event, "PCI_SLOT_NAME"))
        return pci_address(*slot);
    boost::system::error_code failure;
    return pci_address(fs::canonical(path(directory), failure).filename().string());
}

std::string pci_address(std::string_view text) {
    const auto parts = split(trim(text), ":.");
    std::array<uint32_t, 4> numbers{};
    if (parts.size() != numbers.size())
        return "";
    for (size_t i = 0; i < parts.size(); ++i) {
        const char *last = parts[i].data() + parts[i].size();
        const auto [end, failure] = std::from_chars(parts[i].data(), last, numbers.at(i), 16);
        if (failure != std::errc() || end != last)
            return "";
    }
    return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", numbers[0], numbers[1], numbers[2], numbers[3]);
}

} // namespace cgp
